import os
from pathlib import Path

import numpy as np
import pandas as pd
import postgres
import pytest
from hypothesis import settings

from likewise import cli
from likewise.engine import dense, multiplying

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

FILMS = ["Godzilla", "Hamlet", "Ishtar", "JFK", "King Kong", "Lincoln", "Macbeth"]
LIKES = ["1000100", "0101011", "0010100", "1100100", "1001010", "0010100"]


@pytest.fixture
def club():
    return pd.DataFrame([[int(digit) for digit in line] for line in LIKES], list("ABCDEF"), FILMS)


@pytest.fixture
def data():
    """The folder of public data sets that docs/data.md describes."""
    if not Path(folder := os.environ.get("LIKEWISE_DATA", "data")).is_dir():
        pytest.skip("LIKEWISE_DATA does not name a folder")
    return Path(folder).resolve()


PATHS = [(dense.PREFILTER, tile) for tile in (*dense.TILES, None)] + [
    (dense.SHORTLIST, tile) for tile in (*dense.TILES[:1], None)
]


@pytest.fixture(params=PATHS, ids=lambda path: f"{path[0]}-{path[1].name if path[1] else 'blas'}")
def every_method(request, monkeypatch):
    """Each method and instruction path that this machine can run, forced even on small input."""
    method, tile = request.param

    def forced(rows, targets, k, formula, *_):
        is_possible = dense.can_shortlist(formula) if method == dense.SHORTLIST else 3 * k < len(targets)
        return method if is_possible else dense.PAIRS

    monkeypatch.setattr(dense, "TILES", [tile] if tile else [])
    monkeypatch.setattr(multiplying, "BEATS_BLAS", tile is not None)
    monkeypatch.setattr(dense, "cheapest_method", forced)
    monkeypatch.setattr(dense, "SMALL_WORK", 0)


@pytest.fixture
def file(tmp_path):
    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path / name)

    return write


@pytest.fixture
def command(capfd):
    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            cli.main([str(argument) for argument in arguments])
        captured = capfd.readouterr()
        assert stop.value.code == status, captured.err
        return captured

    return run


@pytest.fixture(scope="session")
def shop():
    """A synthetic timed log of 500 users in 8 taste groups."""
    random = np.random.default_rng(0)
    users = random.integers(500, size=7000)
    groups = np.where(random.random(7000) < 0.85, users % 8, random.integers(8, size=7000))
    items = 8 * (25 * random.random(7000) ** 1.5).astype(int) + groups
    return pd.DataFrame({"user": users, "item": items, "time": 1_600_000_000 + 1000 * np.arange(7000)})


@pytest.fixture(scope="session")
def postgres_server():
    if not postgres.programs():
        pytest.skip("PostgreSQL is not installed")
    with postgres.running() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    """The URL of an empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/events.db"
    return request.getfixturevalue("postgres_server").new_database()
