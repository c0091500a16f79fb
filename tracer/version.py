"""The release, apart from the package root so that every stage may import it."""

__version__ = "0.2.0"
