"""The heap blocks and the globals of a run."""
