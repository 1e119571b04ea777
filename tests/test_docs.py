"""Every Python block and every likewise command in the docs runs. Shown output must be the real one.

Those that start a server or need a GPU or a cluster have tests of their own.
"""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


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


@pytest.mark.filterwarnings("ignore::likewise.LikewiseWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, desk, command):
    text, names = page.read_text(), {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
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
