"""How much stack a run used, and whether that is within a budget."""
