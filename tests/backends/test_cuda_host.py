"""What the CUDA back end assumes of PyTorch, Triton and the program around it. No GPU is needed."""

import os
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

import likewise as lw
from likewise.reading.matrices import sparse_matrix

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"
triton = pytest.importorskip("triton")


@pytest.fixture
def device():
    from likewise.backends.cuda.device import CudaDevice

    return CudaDevice("cuda")


def test_any_view_of_an_array_can_be_sent(device):
    rows = np.arange(12.0).reshape(3, 4)
    for view in (rows[::-1][:1], rows[:1, ::-1][:, :1], rows[0, ::-1][:1], rows[::-1], rows.T, rows[:0]):
        held = device.fetch(device.hold(view))
        np.testing.assert_array_equal(held, view, strict=True)
        assert not np.shares_memory(held, rows)


@pytest.mark.filterwarnings("error", "ignore:Sparse CSR tensor support is in beta")
def test_sending_leaves_the_warning_filters_alone(device, monkeypatch):
    rows = np.eye(3)
    rows.setflags(write=False)
    with monkeypatch.context() as patch:
        patch.delattr(warnings, "catch_warnings")
        held = [device.hold(rows), device.hold(sparse_matrix(sparse.csr_array(rows), "rows")).to_dense()]
    assert [device.fetch(each).tolist() for each in held] == [rows.tolist()] * 2


def test_autocast_rounds_nothing(device):
    rows = np.random.default_rng(0).standard_normal((30, 20), np.float32)
    with torch.autocast(device.torch_device.type):
        product = device.product(device.hold(rows), device.hold(rows).T)
    np.testing.assert_allclose(device.fetch(product), rows @ rows.T, atol=1e-4)


def test_a_missing_c_compiler_is_named(device, monkeypatch):
    def fail(_):
        raise RuntimeError("Failed to find C compiler.")

    monkeypatch.setattr(type(triton.runtime.driver), "active", property(fail))
    rows = np.random.default_rng(0).standard_normal((5000, 70), np.float32)
    monkeypatch.setattr(triton.knobs, "runtime", SimpleNamespace(interpret=False))
    with pytest.raises(lw.LikewiseError, match="apt install gcc"):
        lw.neighbors(rows[:40], rows, device="cuda")
