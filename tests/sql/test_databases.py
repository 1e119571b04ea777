"""Tables from and to SQL databases and DuckDB."""

import pickle
import sqlite3

import duckdb
import pandas as pd
import postgres
import pytest

import likewise as lw

NASTY = 'x"; DROP TABLE sales; --'
LOG = pd.DataFrame(
    {
        "user": ["ann", "ann", "bo", "100%", "o'neil"],
        "item": [1, 2**60, 1, 3, 3],
        "qty": [1, 2, 3, 4, 5],
        "time": pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-03", "2024-01-04", "2024-01-05"]),
    }
)


@pytest.fixture(params=["sqlite", "postgresql", "duckdb"])
def url(request, tmp_path):
    if request.param == "postgresql":
        return request.getfixturevalue("postgres_server").new_database()
    return f"{request.param}:///{tmp_path}/shop.db"


def test_a_table_comes_back_as_it_went(url):
    log = lw.read(LOG)
    log.write(url, table="sales")
    for twin in (lw.read(url), lw.read(url, table="sales"), lw.read(url + "#sales")):
        assert twin.to_edges().equals(log.to_edges())
    query = """SELECT "user", item FROM sales WHERE "user" LIKE '%n%' AND ':x' <> ''"""
    assert lw.read(url, query=query).rows == ["ann", "o'neil"]


def test_results_replace_only_results_and_names_stay_names(url):
    lw.read(LOG).write(url, table="sales")
    model = lw.ItemKNN().fit(url)
    for k in (2, 1):
        model.recommend(k=k).write(url, table=NASTY)
    assert lw.read(url, table=NASTY, weight_col=False).entries.nnz == 4
    with pytest.raises(lw.LikewiseError, match="has other columns"):
        model.recommend().write(url, table="sales")
    with pytest.raises(lw.LikewiseError, match="Which table"):
        lw.read(url)
    with pytest.raises(lw.LikewiseError):
        lw.read(url, query="DROP TABLE sales")
    assert lw.read(url, table="sales").entries.nnz == 5


def test_a_password_is_in_no_error_and_no_model(postgres_server, command, tmp_path):
    url = postgres_server.new_database()
    lw.read(LOG).write(url, table="sales")
    in_query = url.replace(f":{postgres.PASSWORD}", "") + f"?password={postgres.PASSWORD}"
    shown = []
    for good in (url, in_query):
        log = lw.read(good, table="sales")
        shown += [str(log.summary), str(pickle.dumps(lw.ItemKNN().fit(log)))]
        shown += command("recommend", good, "--table", "sales", "--model", "popular", "-o", f"{good}#lists")
        shown += command("fit", tmp_path / "none.csv", "-o", good, status=2)
        duck = good.replace("postgresql", "nosuch")
        for bad in (
            good + "#none",
            good.replace("/db", "/none"),
            duck,
            good.replace("-word", "-word@x"),
            good.replace("127.0.0.1:", "127.0.0.1:x"),
        ):
            with pytest.raises(lw.LikewiseError) as error:
                lw.read(bad)
            shown += [str(error.value), repr(error.value.__cause__)]
    assert not [text for text in shown if "s3cret" in text]


def test_duckdb_relations_and_connections():
    duck = duckdb.connect()
    log = lw.read(duck.from_df(LOG))
    assert log.to_edges().equals(lw.read(LOG).to_edges())
    lists = lw.ItemKNN().fit(log).recommend(k=1)
    lists.write(duck, table="lists")
    assert duck.table("lists").fetchall() == duck.from_arrow(lists).fetchall() != []


def test_odd_sources(tmp_path):
    with pytest.raises(lw.LikewiseError, match="There is no database"):
        lw.read(f"sqlite:///{tmp_path}/none.db")
    assert not list(tmp_path.iterdir())
    with pytest.raises(lw.LikewiseError, match="for a database's URL"):
        lw.read(LOG, table="sales")
    with sqlite3.connect(tmp_path / "mixed.db") as connection:
        connection.execute("CREATE TABLE sales (user, item)")
        connection.executemany("INSERT INTO sales VALUES (?, ?)", [(1, 7), (2, "7A"), (2, 7)])
    connection.close()
    assert lw.read(f"sqlite:///{tmp_path}/mixed.db").columns == ["7", "7A"]
