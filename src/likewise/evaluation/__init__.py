"""Evidence: metrics, comparisons, searches, and the automatic choice of a model."""
