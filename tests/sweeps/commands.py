"""No command fails on a program that gcc or clang built with uncommon flags."""

from tests.support.commands import builds, check_commands
from tests.sweeps.sweep import sweep

if __name__ == "__main__":
    sweep(check_commands, builds(), 200)
