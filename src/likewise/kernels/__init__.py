"""Compiled loops: arrays in, arrays out.

A kernel is serial, releases the GIL and allocates nothing; the engine owns threads and scratch space. Indexing is
unchecked, so callers validate. Higher scores are better throughout (distances are negated) and NaN is "no score".
"""
