"""The analyses, one folder each, with its computation, results, tables, charts and command."""
