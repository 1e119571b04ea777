"""Other places to compute. Each is loaded by name on request, and registers its own versions of operations."""
