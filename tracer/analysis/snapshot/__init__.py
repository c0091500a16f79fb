"""A run's stack behaviour as text that moves when the behaviour does, and only then."""
