"""The kernels that a wheel holds."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from likewise.kernels import cpu

ROOT = Path(__file__).parents[2]
ONE_KERNEL = """
import sys, pathlib
from tools import precompile, signatures
lines = signatures.DECLARED.read_text().splitlines()
assert len(list(signatures.declared())) == len(lines)
signatures.DECLARED = pathlib.Path(sys.argv[1], "declared")
signatures.DECLARED.write_text(next(line for line in lines if line.startswith("row_max_abs(f4")))
precompile.main(sys.argv[2], "dense", sys.argv[1])
"""
FIRST_CALL = """
import sys, pathlib, numpy as np
from likewise.kernels import cache, jit
from likewise.kernels.dense.pairs import row_max_abs
cache.SHIPPED = pathlib.Path(sys.argv[1])
row_max_abs(jit.frozen([[1, -3]], "f"), peaks := np.empty(1))
print(peaks[0], row_max_abs.stats.cache_hits.total())
"""
pytestmark = pytest.mark.skipif(cpu.LEVEL not in cpu.LEVELS[:3], reason="These levels are x86-64's.")


def python(*arguments, **variables):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True, check=False)


def test_a_first_call_loads_what_was_built_and_another_level_says_that_it_compiles(tmp_path):
    assert python("-c", ONE_KERNEL, tmp_path, cpu.LEVEL.shares or cpu.LEVEL.name).stderr == ""
    empty = {"NUMBA_CACHE_DIR": str(tmp_path / "empty"), "XDG_CACHE_HOME": str(tmp_path / "empty")}
    shipped = python("-c", FIRST_CALL, tmp_path, **empty)
    assert (shipped.stdout, shipped.stderr) == ("3.0 1\n", "")
    other = python("-c", FIRST_CALL, tmp_path, NUMBA_CPU_NAME="x86-64-v2", NUMBA_CPU_FEATURES="", **empty)
    assert other.stdout == "3.0 0\n"
    assert other.stderr.count("compiles now") == 1


@pytest.mark.skipif(cpu.LEVEL.name != "avx2", reason="The signatures are spelled on AVX2.")
def test_ordinary_calls_use_only_declared_kernels():
    assert python("-m", "tools.rehearsal", "--check").stderr == ""
