"""What a model can learn. Each scorer ranks and explains in one way, whichever model produced it."""
