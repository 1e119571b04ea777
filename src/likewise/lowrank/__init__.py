"""Solvers that return factors."""
