def runner() -> int:
    """The address of the function that host_code.py sends the helpers' calls to."""
