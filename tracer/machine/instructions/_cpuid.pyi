def runner() -> int:
    """The address of the function that host_code.py sends helper_cpuid's calls to."""
