"""The guest's files: a read-only view of a few host paths, under a private layer."""
