"""Everything that is guessed about a table. Each function changes nothing, and returns a decision or raises."""
