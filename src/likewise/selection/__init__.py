"""Choosing among models by held-out parts of the training data: `fit`, `tune`, `compare` and `validate`."""
