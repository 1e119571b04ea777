"""What "alike" means: a table of measures, the row transforms they use, and the search that applies them."""
