"""A system without OpenMP, on which LightGBM cannot load."""

import sys

import pytest

import likewise as lw


@pytest.mark.parametrize("fit", [lw.Blend().fit, lambda data: lw.fit(data, "thorough")], ids=["blend", "thorough"])
def test_the_package_is_named_before_any_model_is_fitted(fit, shop, tmp_path, monkeypatch):
    (tmp_path / "lightgbm.py").write_text("raise OSError('libgomp.so.1: cannot open shared object file')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    for model in (lw.Spectral, lw.ItemKNN, lw.Popular):
        monkeypatch.setattr(model, "learn", None)
    with pytest.raises(lw.LikewiseError, match=r"needs OpenMP\. Install that with: \w+ install"):
        fit(shop)
