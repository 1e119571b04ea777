"""Synthetic rows that are built to defeat a prefilter."""

import numpy as np


def hard_inputs(name, random, width=37):
    noise = random.standard_normal((6040, width))
    return {
        "plain": lambda: noise,
        "one cluster": lambda: noise[0] + 1e-4 * noise,
        "tight clusters": lambda: noise[random.integers(3, size=len(noise))] + 1e-6 * noise,
        "duplicates": lambda: noise[random.integers(5, size=len(noise))],
        "one loud column": lambda: noise * np.append(1e4, np.ones(width - 1)),
        "any length": lambda: noise * 10 ** random.uniform(-12, 12, (len(noise), 1)),
        "offset": lambda: noise + 1e5,
        "better and better": lambda: noise[0] + noise * np.linspace(2, 0.01, len(noise))[:, None],
        "halfway between levels": lambda: np.c_[np.full(len(noise), 127), np.round(3 * noise[:, 1:]) + 0.499],
    }[name]()


HARD = [
    "plain",
    "one cluster",
    "tight clusters",
    "duplicates",
    "one loud column",
    "any length",
    "offset",
    "better and better",
    "halfway between levels",
]
