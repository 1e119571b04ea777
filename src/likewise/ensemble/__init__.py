"""The blend: several models propose candidates, and gradient-boosted trees put them in order."""
