"""Gives every byte of a user function's frame a role."""
