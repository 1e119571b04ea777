"""Every Python block and every likewise command in the docs runs. Shown output must be the real one.

Those that start a server or need a GPU or a cluster have tests of their own.
"""

import doctest
import os
import re
import runpy
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import likewise as lw

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
ON_PUBLIC_DATA = {"shop": "online-retail", "radio": "lastfm-2k", "correlations": "bfi", "matching": "abt-buy"}


@pytest.fixture
def desk(tmp_path, monkeypatch, shop):
    """Small synthetic stand-ins for the files that the docs name."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    shop.to_csv("sales.csv", index=False)
    shop.rename(columns={"user": "userId", "item": "movieId"}).assign(rating=1 + shop.index % 5).to_csv(
        "ratings.csv", index=False
    )
    Path("movies.csv").write_text("movieId,title,genres\n1,Toy Story (1995),Children\n9,Aladdin (1992),Children\n")
    shop.assign(event=np.where(shop.index % 9, "view", "purchase")).to_csv("clicks.csv", index=False)
    np.save("vectors.npy", np.random.default_rng(0).standard_normal((300, 16), np.float32))
    stand_ins_for_the_guides(shop, np.random.default_rng(0))


def stand_ins_for_the_guides(shop, random):
    codes = (shop.item + 22_400).astype(str)
    invoices = {"InvoiceNo": shop.user * 9 + shop.index // 1000, "StockCode": codes, "Description": "A " + codes}
    days = pd.to_datetime(shop.time, unit="s")
    pd.DataFrame(invoices | {"Quantity": 2, "InvoiceDate": days, "CustomerID": shop.user}).to_csv(
        "online_retail.csv.gz", index=False
    )
    plays = pd.DataFrame({"userID": shop.user, "artistID": shop.item, "weight": 1 + shop.index % 40})
    plays.to_csv("user_artists.dat", sep="\t", index=False)
    Path("artists.dat").write_text("id\tname\n1\tRadiohead\n9\tBjörk\n", "utf-8")
    people = pd.DataFrame(random.integers(1, 7, (60, 25)), columns=[a + n for a in "ACENO" for n in "12345"])
    people.mask(random.random(people.shape) < 0.02 * (np.arange(60) > 1)[:, None]).assign(
        gender=[1, 2] * 30, age=range(60)
    ).to_csv("bfi.csv", index_label="id")
    names = pd.DataFrame({"name": [f"Sony product {number}" for number in range(700)]})
    for side in ("left", "right"):
        names.to_csv(f"{side}.csv.gz", index_label="id")
    pd.DataFrame({"left": range(700), "right": range(700)}).to_csv("matches.csv.gz", index=False)


@pytest.mark.filterwarnings("ignore::likewise.LikewiseWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, desk, command):
    follow(page, command, is_compared=page.stem not in ON_PUBLIC_DATA)


@pytest.mark.filterwarnings("ignore::likewise.LikewiseWarning")
@pytest.mark.parametrize("name", ON_PUBLIC_DATA)
def test_the_guides_on_the_real_data(name, data, tmp_path, monkeypatch, command):
    shutil.copytree(data / ON_PUBLIC_DATA[name], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    page = next(page for page in PAGES if page.stem == name)
    follow(page, command)
    replay(page)


def replay(page):
    """Type each line of a page's terminal sessions. A server takes time to start and to switch, so lists may retry."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        text = re.sub(r"\b8000\b", str(probe.getsockname()[1]), page.read_text())
    steps = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", text, re.MULTILINE)
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    with ExitStack() as stack:
        for line, shown in steps:
            if line.endswith("&"):
                stack.callback(stack.enter_context(subprocess.Popen(shlex.split(line[:-1]), env=env)).terminate)
                continue
            for _ in range(120 if "/recommend" in line else 1):
                done = subprocess.run(line, shell=True, env=env, capture_output=True, text=True, check=False)
                output = done.stdout if line.startswith("curl") else done.stdout + done.stderr
                if is_as_shown := doctest.OutputChecker().check_output(shown, output + "\n", flags):
                    break
                time.sleep(0.25)
            assert is_as_shown, (line, output)


def test_the_reference_is_current():
    page = runpy.run_path(str(ROOT / "docs/write_reference.py"))["page"]()
    assert (ROOT / "docs/reference.md").read_text() == page, "Run python docs/write_reference.py"
    assert [name for name in lw.__all__ if name not in page] == []


def follow(page, command, is_compared=True):
    text, names = page.read_text(), {"__name__": "__main__"}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python" and re.search("client=|device=", code):
            continue
        if language == "python":
            exec(code, names)
        elif language == "pycon" and not is_compared:
            exec("".join(each.source for each in doctest.DocTestParser().get_examples(code)), names)
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(code, names, page.name, None, 0)
            assert (
                not doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
                .run(example, clear_globs=False)
                .failed
            )
            names = example.globs
        elif language == "sh":
            for line in re.findall(r"^likewise (?!serve|.*--device|.*--cluster)(.*)", code, re.MULTILINE):
                command(*shlex.split(line, comments=True))
    assert all((page.parent / target).exists() for target in re.findall(r"\]\((?!http)([^)#]+)", text))
    return names
