"""Kernels over sparse rows."""
