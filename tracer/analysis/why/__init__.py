"""Who wrote some bytes of a stack."""
