"""A table of figures, with its budgets and baseline, in each format."""
