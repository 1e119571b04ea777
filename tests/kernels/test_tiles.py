"""The float32 register tile. Its code is portable, so it is checked on CPUs that would not choose it too."""

import llvmlite.binding as llvm
import numpy as np
import pytest
from llvmlite import ir

from likewise.engine import multiplying
from likewise.kernels import cpu
from likewise.kernels.dense import tiles
from likewise.runtime.context import ExecutionContext


@pytest.mark.parametrize("width", [5, 70])
def test_packed_products_equal_numpys(monkeypatch, width):
    monkeypatch.setattr(multiplying, "BEATS_BLAS", True)
    random = np.random.default_rng(width)
    a = random.standard_normal((20, width), np.float32)
    b = random.standard_normal((150, width), np.float32)
    multiplier = multiplying.Multiplier(b, ExecutionContext())
    assert multiplier.panels.size == 192 * width  # whole spans, which shortlisting reads
    out = np.empty((20, 150), np.float32)
    multiplier.write(a, out, slice(0, 20), slice(0, 150), clipped=True)
    expected = np.clip(a @ b.T, -1, 1)
    np.testing.assert_allclose(out, expected, atol=1e-4)
    multiplier.add(a, out, slice(3, 20), slice(64, 150))
    expected[3:, 64:] += a[3:] @ b[64:].T
    np.testing.assert_allclose(out, expected, atol=1e-4)


def test_the_arm_tile_becomes_dot_product_instructions():
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    lanes = ir.VectorType(ir.IntType(32), 8)
    function = ir.Function(ir.Module(), ir.FunctionType(lanes, [lanes] * 3), "step")
    builder = ir.IRBuilder(function.append_basic_block())
    builder.ret(tiles._add_byte_products(builder, *function.args, cpu.ALL_TILES[-1]))
    machine = llvm.Target.from_triple("aarch64-linux-gnu").create_target_machine(features="+neon,+dotprod")
    assert machine.emit_assembly(llvm.parse_assembly(str(function.module))).count("sdot") == 2
