import numpy as np
import pandas as pd
import pytest

import likewise as lw
from likewise.cli import main
from likewise.data.text import folded
from likewise.kernels import matching as kernels
from likewise.matching import candidates

SYLLABLES = [a + b for a in "bcdfghklmnprstvz" for b in ("a", "e", "i", "o", "u", "an", "el", "or")]


def synthetic(count, seed=0):
    """Return distinct names, and each with one letter changed."""
    random = np.random.default_rng(seed)
    names = [" ".join("".join(word) for word in name) for name in random.choice(SYLLABLES, (count, 2, 3))]
    places = random.integers(10, size=count)
    return names, [f"{name[:at]}x{name[at + 1 :]}".upper() for name, at in zip(names, places, strict=True)]


def pairs(table):
    return list(zip(table.left, table.right, strict=True))


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("  Café  MÜLLER, Straße ", "cafe muller strasse"),
        ("Wall-E's X\u2013200", "walles x200"),
        ("1.5 / 15 & 310/246-1501", "1 5 15 and 310 246 1501"),
        ("C++ or C# +1 #2", "c++ or c# 1 2"),
        ("Łódź Ærø ΟΔΌΣ", "lodz aero οδοσ"),
        ("Acme™ zero\u200bwidth \ud83d", "acme zerowidth"),
        ("!!!", "!!!"),
        ("-100 a-1", "minus 100 a1"),
    ],
)
def test_folding(text, plain):
    assert folded([text]).to_pylist() == [plain]


def test_marks_that_make_another_word_are_kept():
    assert len(set(folded(["かき", "かぎ", "कुल", "कल"]).to_pylist())) == 4


def edit_distance(a, b):
    table = np.add.outer(np.arange(len(a) + 1), np.arange(len(b) + 1))
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            table[i, j] = min(table[i - 1, j] + 1, table[i, j - 1] + 1, table[i - 1, j - 1] + (a[i - 1] != b[j - 1]))
            if i > 1 and j > 1 and a[i - 2 : i] == b[j - 2 : j][::-1]:
                table[i, j] = min(table[i, j], table[i - 2, j - 2] + 1)
    return table[-1, -1]


def test_slips_equal_the_plain_edit_distance():
    random = np.random.default_rng(0)
    stem = "ab" * 28
    texts = [stem[: 56 * (at % 2)] + "".join(random.choice(list("abc"), random.integers(3, 9))) for at in range(16)]
    content = np.frombuffer("".join(texts).encode(), np.uint8)
    offsets = candidates.frozen(np.cumsum([0, *map(len, texts)]))
    scores = np.zeros((16, 16))
    kernels.raise_for_slips(content, offsets, content, offsets, candidates.frozen([range(16)] * 16, np.int32), scores)
    for (i, j), score in np.ndenumerate(scores):
        slips = edit_distance(texts[i], texts[j])
        length = min(max(len(texts[i]), len(texts[j])), 16)
        assert score == pytest.approx(0.8 * max(1 - 1.5 * slips / length, 0) * (slips <= 5))


@pytest.mark.parametrize("gone", ["none", "left", "right", "both"])
def test_the_cut_is_found_whichever_rows_lack_partners(gone):
    left, right = map(pd.Series, synthetic(1000))
    left = {"left": left[:200], "both": left[:600]}.get(gone, left)
    right = {"right": right[:200], "both": right[400:]}.get(gone, right)
    found = set(pairs(lw.match(left, right[::-1])))
    truth = {(at, at) for at in left.index.intersection(right.index)}
    assert 2 * len(found & truth) / (len(found) + len(truth)) > 0.97


def test_unrelated_tables_have_few_matches():
    assert len(lw.match(synthetic(1000)[0], synthetic(1000, seed=1)[0])) < 30


def test_panels_and_rare_terms_find_what_a_whole_search_does(monkeypatch):
    left, right = synthetic(3000)
    whole = lw.match(left, right)
    monkeypatch.setattr(candidates, "AFFORDABLE", 0)
    monkeypatch.setattr(candidates, "BLOCK_BYTES", 2**14)
    parts = lw.match(left, right, memory="1MB")
    assert (whole.left == whole.right).sum() == 3000
    assert (parts.left == parts.right).sum() > 2990
    assert parts.equals(lw.match(left, right, memory="1MB", threads=1))


def test_blank_long_and_repeated_texts():
    long = " ".join(synthetic(5000)[0])
    left = ["", None, "Acme", "acme", "ACME", long, "Zenith Works", np.nan]
    right = [None, "Acme", long + " more", "", "Acme.", "Zenith Work"]
    assert pairs(lw.match(left, right)) == [(2, 1), (3, 4), (5, 2), (6, 5)]
    assert pairs(lw.match(left, right, one_to_one=False))[:3] == [(2, 1), (3, 1), (4, 1)]
    assert lw.match([], right).columns.tolist() == ["left", "right", "score"]
    assert lw.duplicates(left).tolist() == [0, 1, 2, 2, 2, 3, 4, 5]
    assert len(lw.match(*[pd.DataFrame({"id": [1, 2], "name": "Acme", "size": 1})] * 2)) == 2
    assert len(lw.match(["same"] * 50_000, ["Same"] * 40_000)) == 40_000


def test_labels_columns_and_options():
    left = pd.DataFrame({"id": [1, 2, 3], "Name": ["Canon EOS 500D", "Canon EOS 550D", "Kettle"]}, list("abc"))
    right = pd.DataFrame({"id": [1, 2], "name": ["canon eos-550d", "CANON EOS500D"], "stock": 3}, [2**60 + 1, 5])
    assert pairs(lw.match(left, right)) == [("a", 5), ("b", 2**60 + 1)]
    kept = lw.match(left, right, on="name", keep="left")
    assert kept.right.tolist() == [5, 2**60 + 1, pd.NA]
    assert lw.match(left, right, min_score=0.99).empty
    with pytest.raises(lw.LikewiseError, match="stock"):
        lw.match(left, right, on="stock")
    with pytest.raises(lw.LikewiseError, match="no shared column"):
        lw.match(left, right.rename(columns={"name": "label"}))


def test_embeddings_decide_where_texts_cannot():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(60, 16))
    left = pd.DataFrame({"name": "shirt", "photo": list(vectors)})
    right = pd.DataFrame({"name": "Shirts", "photo": list(vectors + random.normal(size=(60, 16)) / 10)})[::-1]
    for on in (None, "photo"):
        assert pairs(lw.match(left, right, on)) == [(at, at) for at in range(60)]
    with pytest.raises(lw.LikewiseError, match="one length"):
        lw.match(left, right.assign(photo=list(vectors[:, :3])))


def test_duplicates_are_grouped_and_chains_are_not():
    names, slipped = synthetic(300)
    groups = lw.duplicates(pd.Series(names + slipped[:100], range(5, 405)))
    assert groups.index[0] == 5
    assert groups.tolist() == [*range(300), *range(100)]
    words = " ".join(names).split()
    chain = lw.duplicates([" ".join(words[at : at + 8]) for at in range(60)], min_score=0.6).to_numpy()
    assert len(set(chain)) < 60
    assert all(np.ptp(np.flatnonzero(chain == group)) < 6 for group in chain)


def test_short_names_that_merely_resemble_each_other_stay_apart():
    names = [
        "Austria",
        "Australia",
        "Iran",
        "Iraq",
        "Iceland",
        "Ireland",
        "Joan Smith",
        "Jane Smith",
        "1.5 mg",
        "5.1 mg",
    ]
    assert lw.duplicates(names).is_unique
    housemates = pd.DataFrame({"first": ["Ann", "Bob", "Cy"], "address": "12 Long Street, Springfield, Illinois"})
    assert lw.duplicates(housemates).is_unique


def test_columns_of_different_names():
    left = pd.DataFrame({"company": ["Acme Corp", "Globex Inc"], "city": "Rome"})
    right = pd.DataFrame({"vendor": ["Globex", "ACME corporation"], "city": "Rome"})
    assert pairs(lw.match(left, right, on={"company": "vendor"})) == [(0, 1), (1, 0)]
    with pytest.warns(lw.LikewiseWarning, match="'vendor'"), pytest.raises(lw.LikewiseError, match="same in every row"):
        lw.match(left, right)


@pytest.mark.parametrize(
    "text", ["name\nAcme Ltd\nNA\n", "full name\nAcme Ltd\nNA\n", "name\nAcme Ltd\nNA\nLee, Ann\n"]
)
def test_a_file_of_one_column_keeps_its_texts(file, text):
    assert lw.read_table(file(text)).iloc[:, 0].tolist() == text.splitlines()[1:]


def test_commands(tmp_path, capsys):
    (tmp_path / "a.csv").write_bytes(
        "id;name\r\n007;Café Müller\r\n008;=Zenith\r\n009;cafe muller\r\n".encode("cp1252")
    )
    (tmp_path / "b.csv").write_text("id,name\n5,ZENITH\n6,Other\n")
    for arguments, text in {
        ("match", "a.csv", "b.csv", "--show", "name"): "008,5,1,'=Zenith,ZENITH",
        ("duplicates", "a.csv"): "0,009,cafe muller",
    }.items():
        with pytest.raises(SystemExit, match="0"):
            main([str(tmp_path / each) if each.endswith(".csv") else each for each in arguments])
        assert capsys.readouterr().out.replace('"', "").splitlines()[-1] == text
