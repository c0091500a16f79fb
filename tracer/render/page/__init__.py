"""The interactive page. Python works out all that it shows; web/ only looks that up."""
