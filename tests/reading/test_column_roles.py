"""What a table's columns and lines are taken to mean: one reading, or a question whose answer works."""

import shlex

import numpy as np
import pandas as pd
import pytest

import likewise as lw
from likewise.cli.app import main
from likewise.cli.spelling import as_flag
from likewise.errors import Option


def question(source, **options):
    with pytest.raises(lw.LikewiseError) as caught:
        lw.read(source, **options)
    return caught.value


def roles(source, **options):
    return dict(lw.read(source, **options).schema.columns)


def reviews(count=60):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "user_id": [f"u{at % 12}" for at in range(count)],
            "item_id": [f"i{at % 11}" for at in range(count)],
            "rating": random.choice([1, 2, 3, 4, 5], count, p=[0.1, 0.05, 0.15, 0.35, 0.35]),
            "timestamp": 1_700_000_000 + 3600 * np.arange(count),
        }
    )


@pytest.mark.parametrize("day", ["2024-03-1{}", "1{}.03.2024", "2024031{}", "1{} Mar 2024"])
def test_dates_are_never_users_or_items(file, day):
    lines = [f"{day.format(3 + at // 2)};{70 + at % 2};{500 + at % 3};{1 + at}" for at in range(6)]
    path = file("\n".join(["Dag;Kund;Vara;Antal", *lines]))
    assert roles(path) == {"user": "Kund", "item": "Vara", "weight": "Antal", "time": "Dag"}


def test_unknown_words_above_recurring_text_are_a_header(file):
    assert lw.read(file("Kund;Vara\n" + "ann;tea\nbo;jam\n" * 6)).rows == ["ann", "bo"]


def test_position_counts_in_few_columns_only(file):
    error = question(file("ref,wer,was,wo,wie\nr1,ann,tea,x,1\nr1,bo,jam,x,2\n"))
    assert "user_col=\"wer\"  ('ann', 'bo')" in str(error)
    assert {Option("item_col", "was"), Option("user_col", False)} <= set(error.options)


@pytest.mark.parametrize("name", ["review_score", "my_rating", "Rating (1-5)", "rating:float", "score"])
def test_ratings_under_other_names(name):
    stars = lw.read(reviews().rename(columns={"rating": name}))
    assert stars.summary["likings"] == (reviews().rating >= 3).sum()


def test_liked_or_not(file):
    votes = lw.read(file("user,item,liked,timestamp\na,x,true,1700000000\na,y,false,1700000001\n"))
    assert votes.likings().matrix.toarray().tolist() == [[1, 0]]


@pytest.mark.parametrize("name", ["food_rating", "Bewertung"])
def test_what_may_be_a_rating_is_asked_about(name):
    table = reviews().rename(columns={"rating": name}).assign(land="SE")
    assert question(table).options == [Option("rating_col", name), Option("rating_col", False)]
    assert lw.read(table, rating_col=False).summary["unused_columns"] == f"{name}, land"


def test_unnamed_numbers_are_ratings_or_counts_by_their_spread(file):
    assert "rating" in roles(file(reviews().to_csv(header=False, index=False)))
    assert "weight" in roles(file(reviews().assign(rating=6 - reviews().rating).to_csv(header=False, index=False)))


@pytest.mark.parametrize("name", ["date", "day"])
@pytest.mark.parametrize("time", [35, "10:42:53"])
def test_a_duration_is_not_the_time(file, name, time):
    assert roles(file(f"user,item,time,{name}\na,x,{time},2024-03-01\nb,x,{time},2024-03-02\n"))["time"] == name


@pytest.mark.parametrize("index", ["user_id", "item_id", "timestamp"])
def test_a_logs_index_is_one_of_its_columns(index):
    log = reviews().assign(timestamp=pd.to_datetime(reviews().timestamp, unit="s"))
    pd.testing.assert_frame_equal(lw.read(log.set_index(index)).to_events(), lw.read(log).to_events())


def test_other_dates():
    table = reviews().drop(columns="timestamp").assign(birth_date="1990-01-01", seen="2024-03-01")
    assert roles(table)["time"] == "seen"
    assert Option("time_col", "sent") in question(table.assign(sent="2024-03-02")).options


def test_types_of_event_are_used_or_asked_about():
    log = pd.DataFrame({"user": [1, 1, 2], "item": [5, 6, 5], "action": ["view", "dislike", "purchase"]})
    assert lw.read(log).summary["likings"] == lw.read(log.rename(columns={"action": "was"})).summary["likings"] == 2
    assert lw.read(log, event_col=False).summary["likings"] == 3
    assert Option("event_col", "was") in question(log.rename(columns={"action": "was"}).assign(a="", b="")).options
    assert "event" not in roles(log.drop(columns="action").assign(type=["TV", "Movie", "TV"]))


@pytest.mark.parametrize("values", ["1,5,3", "1.5,5,3"])
def test_a_repeated_id_is_no_feature(file, values):
    path = file("id,a,b,c\n" + "".join(f"{label},{values}\n" for label in (901, 902, 902, 904)))
    try:
        assert lw.read(path).columns == ["a", "b", "c"]
    except lw.LikewiseError as error:
        assert "same label: 902" in str(error)


def test_serial_numbers_and_ids_label_rows_wherever_they_stand():
    table = pd.DataFrame(np.random.default_rng(0).integers(1, 6, (6, 4)), columns=list("abcd"))
    labels = [83732, 83733, 83735, 83736, 83737, 83741]
    for labeled in (table.assign(SEQN=labels)[["SEQN", *"abcd"]], table.assign(sample_id=labels)):
        assert (lw.read(labeled).rows, lw.read(labeled).columns) == (labels, list("abcd"))


def test_an_index_labels_the_rows_and_text_is_asked_about():
    people = pd.DataFrame({"gender": ["m", "f"], "a": [1, 2], "b": [4, 3]}, pd.Index([7, 8], name="id"))
    assert question(people).options[0] == Option("columns", ["a", "b"])
    assert lw.read(people, columns=["a", "b"]).rows == [7, 8]
    with pytest.raises(lw.LikewiseError, match="gender"):
        lw.similarity(people)


def test_an_embedding_among_other_columns(tmp_path):
    table = pd.DataFrame({"text": ["hi", "hej"], "lang": ["en", "sv"], "embedding": [[1.0, 0], [0.5, 2]]})
    table.to_parquet(path := tmp_path / "texts.parquet")
    vectors = lw.read(path)
    assert vectors.to_wide().T.to_dict("list") == {"hi": [1, 0], "hej": [0.5, 2]}
    assert vectors.summary["unused_columns"] == "lang"
    assert Option("columns", ["other"]) in question(table.assign(other=table.embedding)).options


@pytest.mark.parametrize(
    "content",
    [
        "tissue,g1,g2,g3\nliver,1,2,3\nliver,4,5,6\nlung,7,8,9\nlung,1,1,1\n",
        "name,email,a,b\nann,a@example.com,1,2\nbo,b@example.com,3,4\n",
        "sent,a,b\n2024-03-01,1,2\n2024-03-01,3,4\n",
    ],
)
def test_a_few_features_are_no_silent_log(file, content):
    error = question(file(content))
    assert error.options == [Option("layout", "edges"), Option("layout", "wide")]


def test_one_persons_file(file):
    path = file("Date,Name,Rating\n2024-03-01,Heat,5\n2024-03-02,Up,1\n")
    assert Option("user_col", False) in question(path).options
    mine = lw.read(path, user_col=False)
    assert mine.to_wide().to_dict("index") == {"me": {"Heat": 5, "Up": 1}}
    assert "user" not in mine.schema.columns
    assert mine.schema.stated["user_col"] is False


def test_lines_to_pass_over_still_count(file):
    path = file("a,b,c,d,e\n// note\nuser,item,plays\nann,tea,1\n// more, notes\nbo,tea,x\n")
    assert "line 6" in str(question(path, skip=1, comment="//"))
    plays = lw.read(path, skip=1, comment="//", weight_col=False)
    assert (plays.shape, plays.schema.stated["skip"], plays.schema.stated["comment"]) == ((2, 1), 1, "//")


def test_a_mark_that_starts_data_is_no_note(file):
    assert lw.read(file("#1,tea\n#1,jam\n2,tea\n")).matrix.nnz == 3


@pytest.mark.parametrize("options", [{"header": 0}, {"skip": -1}, {"skip": True}, {"comment": ""}, {"item_col": False}])
def test_senseless_options(file, options):
    assert next(iter(options)) in str(question(file("user,item\na,x\n"), **options))


def test_quotes_escaped_either_way(file):
    lines = ['"a","12\\""', '"a","say \\"hi\\", twice"', '"b","C:\\dir\\"', '"b","{""k"":""\\""""}"']
    titles = lw.read(file("\n".join(["user,item", *lines]))).columns
    assert set(titles) == {'12"', 'say "hi", twice', "C:\\dir\\", '{"k":"\\""}'}


@pytest.mark.parametrize(
    ("encoding", "titles"),
    [("cp1251", ["Чай", "Варенье"]), ("gb18030", ["绿茶", "果酱"]), ("cp932", ["お茶", "ジャム", "緑茶"])],
)
def test_other_scripts_are_asked_about(file, encoding, titles):
    lines = [f"{at},SKU-{at}" for at in range(500)] + [f"1,Best {title} in a box" for title in titles]
    path = file("\n".join(["user,item", *lines]).encode(encoding))
    assert Option("encoding", encoding) in question(path).options
    assert f"Best {titles[0]} in a box" in lw.read(path, encoding=encoding).columns


@pytest.mark.parametrize("title", ["£5 voucher", "9 €", "Größe", "Conceição", "Lego®", "Pääjärvi", "“Tea”"])
def test_western_text_needs_no_question(file, title):
    assert lw.read(file(("user,item\n" + f"1,{title}\n" * 30).encode("cp1252"))).columns == [title]


def test_answers_work_as_flags(file, capsys):
    for content, answer, fact in (
        ("Date,Name,Rating\n2024-03-01,Heat,5\n2024-03-02,Up,1\n", Option("user_col", False), "Name"),
        ("who,Q1,Q2\nWho?,Tea?,Jam?\nann,1,2\nbo,3,4\n", Option("header", 2), "first 2 lines"),
        ("user,item\nann,tea\n! end\n", Option("comment", "!"), "edges"),
    ):
        path = file(content)
        assert answer in question(path).options
        with pytest.raises(SystemExit, match="0"):
            main(["inspect", str(path), *shlex.split(as_flag(answer))])
        assert fact in capsys.readouterr().out


OTHER_NAMES = {
    "user_id": ["Customer ID", "userId", "Email", "buyer", "user_pseudo_id", "billing_email", "user_id:token"],
    "item_id": ["SKU", "movieId", "Product Name", "Lineitem sku", "spotify_track_uri", "Title", "StockCode"],
    "rating": ["Stars", "review_score", "Your Rating", "overall", "score", "food_rating"],
    "timestamp": ["time", "created_at", "Order Date", "event_timestamp", "ts", "last_seen_at"],
}
MORE_COLUMNS = {
    "Source": lambda at: ("web", "pos")[at % 2],
    "Id": lambda at: 5000 + at,
    "order_id": lambda at: 100 + at // 2,
    "price": lambda at: 1.5 + at,
    "user_agent": lambda at: f"Browser {at % 3}",
    "product_category": lambda at: f"c{at % 4}",
    "Average Rating": lambda at: 3.5 + at % 3 / 2,
    "birth_date": lambda at: f"1990-01-{1 + at % 12:02}",
    "time_spent": lambda at: 30 + at,
    "seller_email": lambda at: f"s{at % 2}@example.com",
    "note": lambda at: "",
}


@pytest.mark.parametrize("seed", range(80))
def test_shuffled_added_and_renamed_columns_change_nothing(file, seed):
    random = np.random.default_rng(seed)
    table = reviews()
    expected = lw.read(table).to_events()
    names = {name: str(random.choice([name, *others])) for name, others in OTHER_NAMES.items()}
    for name in random.choice(list(MORE_COLUMNS), random.integers(6), replace=False):
        table[str(name)] = [MORE_COLUMNS[name](at) for at in range(len(table))]
    table = table.rename(columns=names)
    table = table[random.permutation(table.columns)]
    source = file(table.to_csv(index=False)) if seed % 2 else table
    right = [
        Option(f"{role}_col", name)
        for role, name in zip(lw.read(reviews()).schema.columns, names.values(), strict=True)
    ]
    answers = {}
    for _ in right:
        try:
            relation = lw.read(source, **answers)
            break
        except lw.LikewiseError as error:
            offered = {option.name: option.value for option in right if option in error.options}
            assert offered, error
            answers |= offered
    pd.testing.assert_frame_equal(relation.to_events(), expected)


def test_distinct_ages_and_sorted_prices_are_features():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.permutation(62)[:30] + 18, "a": random.random(30), "b": random.random(30)})
    assert lw.read(table).shape == (30, 3)
    assert lw.read(table.assign(x=np.sort(table.x) * 700)).shape == (30, 3)


def test_a_duration_is_a_weight_and_a_label_a_rating():
    log = pd.DataFrame({"user_id": [1, 1, 2], "item_id": [1, 2, 2]})
    for name in ("watch_time", "time_spent", "num_plays"):
        assert lw.read(log.assign(**{name: [30, 400, 70]})).matrix.sum() == 500
    assert lw.read(log.assign(label=[1, 0, 1])).summary["likings"] == 2


def test_views_without_revenue_count_and_events_read_back():
    log = {"user": [1, 1, 2], "item": [1, 2, 1], "event": ["view", "purchase", "dislike"], "value": [0, 20, 0]}
    assert lw.read(log).to_edges().weight.tolist() == [1, 100, -3]
    assert lw.read(lw.read(log).to_events()).to_edges().weight.tolist() == [1, 100, -3]
