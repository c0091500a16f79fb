"""A recorded run, and the files that store it."""
