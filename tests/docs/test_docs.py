"""Every example in the manual runs, and shows its real output. LIKEWISE_WRITE_DOCS=1 writes it into the pages."""

import os
import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import pages
import pandas as pd
import pytest

import likewise as lw

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
ON_PUBLIC_DATA = {
    "quickstart": "ml-latest-small",
    "shop": "online-retail",
    "radio": "lastfm-2k",
    "correlations": "bfi",
    "matching": "abt-buy",
}
pytestmark = pytest.mark.filterwarnings("ignore::likewise.LikewiseWarning")


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


def write_stand_ins(shop):
    """Small synthetic files under the names of the public ones."""
    random = np.random.default_rng(0)
    stars = shop.rename(columns={"user": "userId", "item": "movieId"}).assign(rating=1 + shop.index % 5)
    stars.to_csv("ratings.csv", index=False)
    titles = ["Toy Story (1995)", "Aladdin (1992)", "Alien (1979)"]
    pd.DataFrame({"movieId": [1, 9, 2], "title": titles, "genres": "Comedy"}).to_csv("movies.csv", index=False)
    codes = (shop.item + 22_400).astype(str)
    invoices = {"InvoiceNo": shop.user * 9 + shop.index // 1000, "StockCode": codes, "Description": "A " + codes}
    invoices |= {"Quantity": 2, "InvoiceDate": pd.to_datetime(shop.time, unit="s"), "CustomerID": shop.user}
    pd.DataFrame(invoices).to_csv("online_retail.csv.gz", index=False)
    plays = pd.DataFrame({"userID": shop.user, "artistID": shop.item, "weight": 1 + shop.index % 40})
    plays.to_csv("user_artists.dat", sep="\t", index=False)
    Path("artists.dat").write_text("id\tname\n1\tRadiohead\n9\tBjörk\n", "utf-8")
    people = pd.DataFrame(random.integers(1, 7, (60, 25)), columns=[a + n for a in "ACENO" for n in "12345"])
    people.assign(gender=[1, 2] * 30, age=range(60)).to_csv("bfi.csv", index_label="id")
    for side in ("left", "right"):
        pd.DataFrame({"name": [f"Sony {number}" for number in range(700)]}).to_csv(f"{side}.csv.gz", index_label="id")
    pd.DataFrame({"left": range(700), "right": range(700)}).to_csv("matches.csv.gz", index=False)


def check_outputs(page):
    blocks = pages.followed(page)
    if os.environ.get("LIKEWISE_WRITE_DOCS"):
        pages.rewrite(page, blocks)
        return
    for shown, printed in blocks:
        assert pages.agree(shown, printed), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples_and_links(page, shop):
    if page.stem in ON_PUBLIC_DATA:
        write_stand_ins(shop)
        pages.followed(page)
    else:
        check_outputs(page)
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in links if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", ON_PUBLIC_DATA)
def test_outputs_on_public_data(name, data, tmp_path):
    shutil.copytree(data / ON_PUBLIC_DATA[name], tmp_path, dirs_exist_ok=True)
    check_outputs(next(page for page in PAGES if page.stem == name))


def test_a_wrong_output_is_noticed():
    assert pages.agree("a  0.123 7", "a 0.1234 7")
    assert not any(pages.agree("a 0.123 7", other) for other in ("b 0.123 7", "a 0.128 7", "a 0.123 8", ""))


def test_the_reference_is_current():
    page = runpy.run_path(str(ROOT / "tools/reference.py"))["page"]()
    assert (ROOT / "docs/reference.md").read_text() == page, "Run python -m tools.reference"
    assert [name for name in lw.__all__ if name not in page] == []
