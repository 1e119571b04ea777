"""Values with labels: events, their relation, attributes, filters and rankings. Nothing here reads a file."""
