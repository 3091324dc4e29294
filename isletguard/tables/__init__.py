"""Results as tables of text, which the terminal and the pages both show."""
