"""Questions answered from a trace alone."""
