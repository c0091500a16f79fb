"""A trace in the formats of other tools. Each writer streams, a batch at a time."""
