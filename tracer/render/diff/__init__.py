"""A comparison as tables, for a terminal, a pull request or a notebook."""
