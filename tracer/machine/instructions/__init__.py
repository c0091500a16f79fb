"""Instructions that are not left to Unicorn: it runs them wrongly, or they would show the host."""
