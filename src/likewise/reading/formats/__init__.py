"""From bytes to a table of cells, or a matrix. Nothing here guesses what a column means."""
