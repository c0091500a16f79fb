"""The host's own files, descriptors, clock, ids and signals, as the surroundings of a test."""
