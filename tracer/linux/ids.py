"""The numbers that the guest has, whoever runs tracer."""

PID, PARENT = 1000, 999
"""Those of the first process, and of the shell that it seems to come from."""
INIT = 1
UID = 1000
