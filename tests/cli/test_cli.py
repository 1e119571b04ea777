import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import likewise as lw

CLUB = Path(__file__).parents[2] / "examples/film_club.csv"
MOVIES = """movieId,title,genres,year
1,"Matrix, The (1999)",Action|Sci-Fi,1999
2,Hamlet (1990),Drama,1990
3,Hamlet (1996),Drama,1996
4,2 (2007),Drama,2007
5,Amélie (Le Fabuleux destin) (2001),Comedy,2001
6,=SUM(A1) [red]x,Action,2010
7,Unseen (2020),Action|Sci-Fi,2020
"""
RATINGS = "userId,movieId,rating\n1,1,5\n1,6,4\n2,1,4\n2,6,5\n2,5,4\n3,2,5\n3,3,5\n3,4,1\n"


@pytest.fixture
def movies(file):
    return [file(RATINGS, "ratings.csv"), "--items", file(MOVIES, "movies.csv"), "--model", "itemknn"]


def table(captured):
    return pd.read_csv(io.StringIO(captured.out))


def test_model_parameters_are_flags(command):
    likes = ["--like", "Godzilla", "--like", "JFK", "--like", "Macbeth"]
    found = table(
        command(
            "recommend",
            "--neighbors",
            2,
            CLUB,
            *likes,
            "--model",
            "userknn",
            "--weighted",
            "false",
            "--no-fill",
            "--explain",
        )
    )
    assert found.item.tolist() == ["Lincoln", "Hamlet"]
    assert found.because.tolist() == ["user E; user B", "user B"]
    assert "--neighbors" in command("fit", "--model", "userknn", "--help").out


@pytest.mark.parametrize(
    "like", ["the matrix", "MATRIX", "Matrix, The (1999)", "The Matrix (1999)", "1", "amelie", "le fabuleux destin"]
)
def test_titles_are_found_however_written(command, movies, like):
    found = table(command("recommend", *movies, "--like", like, "-k", 2))
    assert "'=SUM(A1) [red]x" in found.title.tolist()


@pytest.mark.parametrize(
    ("like", "parts"),
    [
        ("hamlet", ["Hamlet (1990)", "Hamlet (1996)"]),
        ("2", ["Hamlet (1990)", "2 (2007)", "id:4"]),
        ("matrx", ["Did you mean 'Matrix, The (1999)'"]),
    ],
)
def test_titles_that_match_many_or_none(command, movies, like, parts):
    message = command("recommend", *movies, "--like", like, status=2).err
    assert all(part in message for part in parts)


def test_rules_as_flags(command, movies, file):
    def items(*flags):
        return table(command("recommend", *movies, "--user", 1, *flags)).item.tolist()

    assert items() == [7, 5, 2, 3, 4]  # the last has no ratings, but a genre
    assert items("--where", "genres=drama", "--where", "year=1995..") == [3, 4]
    assert items("--max-per", "genres=1", "--deny", "id:5")[:2] == [7, 2]
    assert items("--allow-file", file("3\n5\n", "stock.txt")) == [5, 3]
    for content in ("5 7", "5,7", "amelie\nUnseen (2020)\n", "movieId,note\n5,a\n7,b\n", "user,item\n1,5\n1,7\n2,3\n"):
        assert items("--deny-file", file(content, "recalled.txt"))[:2] == [2, 3]


def test_a_terminal_gets_a_table_of_plain_text(command, movies, file, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "=SUM(A1) [red]x" in command("recommend", *movies, "--like", 1).out
    assert "\x1b[2J" not in command("convert", file("user,item\na,\x1b[2Jx\n")).out


def test_fit_then_use_the_file(command, movies, tmp_path):
    command("fit", *movies, "-o", path := tmp_path / "model")
    assert command("recommend", path, "--like", "matrix").out == command("recommend", *movies, "--like", "matrix").out
    assert table(command("similar", path, "--like", "Hamlet (1990)")).title[0] == "Hamlet (1996)"
    assert table(command("similar", path, "--user", 1)).neighbor.tolist() == [2]
    assert "ItemKNN" in command("inspect", path).out
    command("recommend", path, "-o", tmp_path / "all.parquet")
    assert pd.read_parquet(tmp_path / "all.parquet").drop(columns="title").equals(lw.load(path).recommend().to_pandas())
    assert "--layout cannot apply" in command("recommend", path, "--layout", "wide", status=2).err


def test_similar(command, club, file, tmp_path):
    assert table(command("similar", CLUB, "--like", "JFK", "-k", 1)).iloc[0].tolist() == ["JFK", "Lincoln", 1, 1]
    np.testing.assert_allclose(
        table(command("similar", CLUB, "--full")).set_index("id"), lw.similarity(club), atol=1e-6
    )
    a, b = file("name,x,y,z\np,1,2,4\n", "a.csv"), file("name,z,y,x\nq,8,4,2\nr,0,1,1\n", "b.csv")
    found = table(command("similar", a, b, "--measure", "pearson", "--threshold", 0.5, "--pvalues"))
    assert found.iloc[0].tolist() == ["p", "q", 1, 1, 3, 0]
    log = file("user,item,plays\na,x,100\na,y,1\nb,x,1\nb,y,100\n")
    assert table(command("similar", log)).score[0] == 1
    assert table(command("similar", log, "--weighting", "none")).score[0] < 0.1
    np.save(tmp_path / "rows.npy", club.to_numpy())
    command(
        "similar", tmp_path / "rows.npy", "--by", "columns", "--full", "-o", tmp_path / "out.npy", "--memory", "1MB"
    )
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), lw.similarity(club.T))


def test_convert_and_inspect(command, club, tmp_path):
    command("convert", CLUB, "--to", "wide", "-o", tmp_path / "wide.csv")
    assert (pd.read_csv(tmp_path / "wide.csv", index_col=0) == club).all(axis=None)
    assert (
        table(command("convert", tmp_path / "wide.csv")).iloc[:, :2].to_numpy().tolist()
        == pd.read_csv(CLUB).to_numpy().tolist()
    )
    assert "member" in command("inspect", CLUB).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["recommend", "nowhere.csv"], "no file nowhere.csv"),
        (["recommend", CLUB, "--user-col", "who"], "no column 'who'"),
        (["recommend", CLUB, "-k", 0], "at least 1"),
        (["recommend", CLUB, "--model", "magic"], "'ease'"),
        (["recommend", CLUB, "--model", "ease", "--l2", "big"], "l2 must be a number"),
        (["recommend", CLUB, "--like", "hamlett"], "Did you mean 'Hamlet'"),
        (["recommend", CLUB, "-o", "out.docx"], ".parquet"),
        (["convert", CLUB, "-o", CLUB], "also an input"),
        (["fit", CLUB, "-o", "log.csv"], "no table"),
        (["inspect", CLUB, "--values", "ratings"], "with --rating-col."),
        (["similar", CLUB, "--user", "Z"], "no row 'Z'"),
    ],
)
def test_bad_input_exits_2(command, arguments, message):
    captured = command(*arguments, status=2)
    assert message in captured.err
    assert not captured.out


def test_tasks_as_flags(command, file, shop, tmp_path):
    log = file("user,item,event\n" + "".join(f"{user},{item},view\n" for user in "ab" for item in "xyzx") + "a,y,buy\n")
    people = file("id,town\na,Oslo\nb,Oslo\n", "people.csv")
    command("fit", log, "--task", "next", "--users", people, "-o", path := tmp_path / "model")

    def items(*flags):
        return table(command("recommend", path, *flags)).item.tolist()

    assert items("--like", "z", "--like", "y", "--no-repeats") == ["x"]
    assert items("--user", "a", "--repeats", "only", "--seen", "buy") == ["y"]
    assert len(items("--attributes", "town=oslo")) == 3
    shop.to_csv(sales := tmp_path / "sales.csv", index=False)
    assert "last event or basket" in command("evaluate", sales, "--model", "transitions").err
    command("report", sales, "--task", "again", "-o", page := tmp_path / "report.html")
    assert "for the next basket" in page.read_text()
