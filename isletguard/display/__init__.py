"""Shows results and progress: on the terminal, and as HTML pages with tables and charts."""
