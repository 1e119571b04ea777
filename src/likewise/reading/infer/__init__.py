"""Everything that is guessed about a table."""
