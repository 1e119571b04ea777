"""Many threads, forks, kills, memory caps and mangled files."""

import json
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import naive
import numpy as np
import pytest

import likewise as lw
from likewise.persist import container

pytestmark = pytest.mark.filterwarnings("ignore::likewise.LikewiseWarning", "ignore:.*fork")
COMPAT = Path(__file__).parent / "compat"
FIXTURES = [*sorted(COMPAT.glob("version_1/*.likewise")), *sorted(COMPAT.glob("version_2/informed_*.likewise"))]
ROUNDS = int(os.environ.get("LIKEWISE_FUZZ_ROUNDS", "150"))
ODD_VALUES = [None, True, -1, 0, 1, 3, 2**31, 2**70, -0.5, 1e300, "", "binary", [], [0], {"tuple": []}, {"dict": []}]
ODD_VALUES += [{"tag": "tuple", "values": []}, {"tag": "dict", "pairs": []}]


def whole_job(log, kind):
    model = kind().fit(log)
    return model.recommend(diversity=0.2), model.similar_items(), lw.neighbors(lw.svd(lw.read(log), 20).U)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_threads_and_forks_agree_with_a_lone_call(shop):
    jobs = [(shop, kind) for kind in (lw.ItemKNN, lw.ALS, lw.Spectral, lw.EASE)]
    expected = [whole_job(*job) for job in jobs]
    with ThreadPoolExecutor(12) as pool:
        found = list(pool.map(lambda job: whole_job(*job), 3 * jobs))
    with multiprocessing.get_context("fork").Pool(2) as pool:
        found += pool.starmap_async(whole_job, jobs).get(120)
    assert all(all(map(naive.same, ours, lone, strict=True)) for ours, lone in zip(found, 4 * expected, strict=True))


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz", "a.parquet", "a.jsonl", "a.xlsx", "a.npy"])
def test_a_kill_during_a_write_spares_the_old_file(tmp_path, name):
    (path := tmp_path / name).write_text("old")

    def write():
        call = lw.similarity if name.endswith(".npy") else lw.neighbors
        rows = np.random.default_rng(0).random((2000, 4))
        call(rows, out=path, memory="100kB", progress=lambda done: done > 0.5 and os.kill(os.getpid(), signal.SIGKILL))

    (child := multiprocessing.get_context("fork").Process(target=write)).start()
    child.join(120)
    assert child.exitcode == -signal.SIGKILL
    assert path.read_text() == "old"
    assert [each.name for each in tmp_path.iterdir() if not each.name.startswith(".")] == [name]


@pytest.mark.skipif(sys.platform != "linux", reason="sets a limit")
def test_a_memory_cap_is_an_error_and_a_budget_fits_under_it(tmp_path):
    np.save(tmp_path / "rows.npy", np.random.default_rng(0).random((12_000, 8), np.float32))
    program = """
import contextlib, resource, sys, numpy, psutil, likewise.cli
numpy.save("few.npy", numpy.load("rows.npy")[:999])
with contextlib.suppress(SystemExit):
    likewise.cli.main(["similar", "few.npy", "--full", "-o", "all.npy"])
resource.setrlimit(resource.RLIMIT_DATA, 2 * (psutil.Process().memory_info().data + 200_000_000,))
likewise.cli.main(["similar", "rows.npy", "--full", "-o", "all.npy", "--memory", sys.argv[1]])
"""
    for budget, status, rows in (("8GB", 2, 999), ("50MB", 0, 12_000)):
        done = subprocess.run([sys.executable, "-c", program, budget], cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
        assert len(np.load(tmp_path / "all.npy", mmap_mode="r")) == rows


def slots(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node[:12]):
        yield node, key
        if isinstance(value, dict | list):
            yield from slots(value)


def mangled(raw, chance):
    """With a value of the description or some bytes of the arrays changed, under a fresh checksum."""
    size = container.HEADER.size
    _, version, described, _, _ = container.HEADER.unpack_from(raw)
    tree, body = json.loads(raw[size:][:described]), bytearray(raw[size + described :])
    if chance.random() < 0.7:
        (node, key), (other, place) = chance.choices(list(slots(tree)), k=2)
        node[key] = json.loads(json.dumps(chance.choice([other[place], chance.choice(ODD_VALUES)])))
    else:
        for _ in range(chance.choice([1, 8])):
            body[chance.randrange(len(body))] = chance.choice([0, 1, 127, 128, 255])
    text = json.dumps(tree).encode()
    rest = (text := text + b" " * (-(size + len(text)) % 64)) + body
    return container.HEADER.pack(container.MAGIC, version, len(text), size + len(rest), zlib.crc32(rest)) + rest


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.stem)
def test_a_mangled_model_is_refused_or_answers(tmp_path, fixture):
    lw.load(fixture).save(tmp_path / "newest.likewise")
    versions = [fixture.read_bytes(), (tmp_path / "newest.likewise").read_bytes()]
    refused = 0
    for seed in range(ROUNDS):
        path = tmp_path / f"{seed}.likewise"
        path.write_bytes(mangled(versions[seed % 2], random.Random(seed)))
        try:
            model = lw.load(path)
            repr(model.summary)
            if isinstance(model, lw.RatingPredictor):
                model.predict(range(3), range(3))
            else:
                model.explain(model.recommend(model.users[:5], 3))
                model.recommend(history=model.items[:2]).to_pandas()
                model.similar_items(model.items[:2])
        except lw.LikewiseError:
            refused += 1
        path.unlink()
    assert 0 < refused < ROUNDS


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_mangled_index_is_refused_or_answers(tmp_path):
    raw = (COMPAT / "version_2/index.likewise").read_bytes()
    refused = 0
    for seed in range(3 * ROUNDS):
        path = tmp_path / f"{seed}.likewise"
        path.write_bytes(mangled(raw, random.Random(seed)))
        try:
            index = lw.load(path)
            repr(index.summary)
            index.neighbors(np.eye(4, 3, dtype=np.float32), recall=0.5).to_pandas()
            index.neighbors(rows=index.ids[:2], where={"parity": "odd"})
        except lw.LikewiseError:
            refused += 1
        path.unlink()
    assert 0 < refused < 3 * ROUNDS
