"""The numbers that the guest has, whoever runs tracer."""

PID, PARENT = 1000, 999
UID = 1000
