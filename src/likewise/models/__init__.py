"""Recommenders. A model says only what it learns; the learned form scores and explains, and `base` does the rest."""
