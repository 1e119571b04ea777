"""Item-to-item weights W, stored or implied. A history x scores x @ W, so a contribution is x[j] * W[j, i]."""
