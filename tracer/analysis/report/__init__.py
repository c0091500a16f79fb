"""Figures over many runs: the data directory, its merging, budgets and baselines."""
