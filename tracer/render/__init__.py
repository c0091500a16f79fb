"""Traces and reports as text, pictures, pages and other tools' formats."""
