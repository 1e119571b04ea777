"""Kernels over dense rows."""
