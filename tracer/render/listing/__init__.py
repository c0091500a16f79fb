"""The listing of `tracer run`: words for each selected event, and the tree that they go in."""
