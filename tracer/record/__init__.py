"""Runs a process and turns what it does to its stacks into batches of events."""
