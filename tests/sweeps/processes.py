"""Seeded trees of processes against the native run, and each one's stores against Lackey."""

from tests.support.process_trees import check_tree
from tests.sweeps.sweep import sweep

if __name__ == "__main__":
    sweep(check_tree, list(range(200)))
