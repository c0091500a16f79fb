"""The Python interface. `tracer/__init__.py` exports its functions."""
