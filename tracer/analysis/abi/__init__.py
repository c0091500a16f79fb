"""How arguments and results travel: the rules of each convention, and who obeys which."""
