"""One file for each algorithm. A model declares its parameters, says what it learns, and how `fit` should search it."""
