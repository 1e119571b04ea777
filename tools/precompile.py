"""python -m tools.precompile LEVEL dense|other FOLDER: compile declared kernels for a level of processors.

Nothing is run, so this machine need not have that level.
"""

import sys
from pathlib import Path

from likewise.kernels import cache, cpu
from tools import signatures


def main(level, package, folder):
    cpu.LEVEL = next(each for each in cpu.LEVELS if each.name == level)
    cache.KernelCache.folders = lambda _: [Path(folder)]
    for kernel, signature, has_tile in signatures.declared():
        if (".dense." in kernel.__module__) == (package == "dense") and (has_tile or not cpu.LEVEL.shares):
            kernel.compile(signature)
    Path(folder, cache.target_name()).touch()


if __name__ == "__main__":
    main(*sys.argv[1:])
