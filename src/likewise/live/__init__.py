"""A fitted model with a database of what has happened since. The model is never changed: events are laid over it."""
