"""Held-out data, and how well a model foresees it."""
