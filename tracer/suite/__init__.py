"""Many programs at once: the cases of a directory or of pyproject.toml, on all cores."""
