"""Scores mean what an analyst takes them to mean, at every door."""

import io
import pickle

import naive
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import likewise as lw
from likewise.search import relations

MEASURES = ["cosine", "pearson", "spearman", "euclidean", "dot", "jaccard"]


def synthetic_assay(genes=12, samples=30):
    random = np.random.default_rng(0)
    values = (random.normal(size=(genes, samples)) + random.normal(size=samples)).round(3)
    values[random.random(values.shape) < 0.1] = 0
    values[random.random(values.shape) < 0.3] = np.nan
    return pd.DataFrame(values, [f"g{at:02}" for at in range(genes)], [f"s{at:02}" for at in range(samples)])


def melted(wide, names=("gene", "sample", "value")):
    return wide.stack().rename_axis(names[:2]).rename(names[2]).reset_index()


def printed(captured):
    return pd.read_csv(io.StringIO(captured.out))


def close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-6)


WIDE = synthetic_assay()
LONG = melted(WIDE).dropna()
COUNTS = (WIDE * 9).clip(0).round().replace(0, np.nan)


def test_opposite_genes_correlate_at_minus_one(file, command):
    path = file("gene,sample,value\na,x,1\na,y,2\na,z,3\nb,x,3\nb,y,2\nb,z,1\n")
    close(printed(command("similar", path, "--measure", "pearson", "--full")).iloc[:, 1:], [[1, -1], [-1, 1]])


@pytest.mark.parametrize("is_dense", [True, False])
def test_measurements_are_compared_as_the_pivoted_table_is(monkeypatch, is_dense):
    if not is_dense:
        monkeypatch.setattr(relations, "_is_best_dense", lambda _: False)
    assay = lw.read(LONG)
    pd.testing.assert_frame_equal(assay.to_wide(), WIDE)
    for measure in MEASURES:
        close(lw.similarity(assay, measure=measure), lw.similarity(WIDE, measure=measure))
        close(lw.overlap(assay, measure=measure), WIDE.notna().astype(int) @ WIDE.notna().astype(int).T)
        close(lw.similarity(lw.read(WIDE), assay, measure), lw.similarity(WIDE, measure=measure))
    for measure in ("pearson", "spearman"):
        close(lw.similarity(assay, measure=measure), WIDE.T.corr(measure))
        close(lw.similarity(assay, measure=measure, by="columns"), WIDE.corr(measure))
    close(lw.pvalues(assay).iloc[0, 1], stats.pearsonr(*WIDE[:2].dropna(axis=1).to_numpy()).pvalue)
    fewer = lw.read(LONG[LONG["sample"] != "s03"])
    close(lw.similarity(fewer, assay, "pearson"), WIDE.drop(columns="s03").T.corr())
    close(lw.similarity(assay, measure="pearson", corated=False), WIDE.fillna(0).T.corr())
    with pytest.raises(lw.LikewiseError, match="needs every value"):
        lw.svd(assay)


def test_blanks_are_missing_and_replicates_are_averaged(file, tmp_path):
    assay = lw.read(file("gene,sample,tpm\na,x,1\na,x,4\na,y,0\nb,x,\nb,y,0.1\n"))
    np.testing.assert_array_equal(assay.to_wide(), [[2.5, 0], [np.nan, 0.1]])
    np.testing.assert_array_equal(assay.T.to_wide(), assay.to_wide().T)
    assay.write(tmp_path / "copy.csv")
    np.testing.assert_array_equal(lw.read(tmp_path / "copy.csv").to_wide(), assay.to_wide())


@pytest.mark.parametrize(
    ("header", "values", "are_measurements"),
    [
        ("region,crop,value", (3, 1, 2), True),
        ("patient,variable,value", (3, 1, 2), True),
        ("station,day,Temperature (C)", (3, 1, 2), True),
        ("gene,sample,count", (3, 0, 2), True),
        ("fund,month,change", (0.5, -1.5, 2), True),
        ("user,artist,weight", (3, 1, 2), False),
        ("user,item,value", (0.5, 0, 2), False),
        ("source,target,value", (3, 1, 2), False),
        ("customer,product,quantity", (3, -1, 2), False),
        ("customer,product,amount", (3.5, -1.5, 2), False),
        ("document,term,count", (3, 1, 2), False),
        ("shop,flavor,scoops", (3, 1, 2), False),
        ("city,month,rain", (0.5, 1.5, 2), None),
        ("user,item,value", (0.5, -1.5, -2), None),
    ],
)
def test_names_and_values_decide_or_read_asks(file, header, values, are_measurements):
    path = file("{}\na,x,{}\na,y,{}\nb,x,{}\n".format(header, *values))
    if are_measurements is None:
        with pytest.raises(lw.LikewiseError, match=r'0\.5.*absent="zero".*absent="missing"'):
            lw.read(path)
    else:
        assert lw.read(path).schema.are_measurements == are_measurements
    np.testing.assert_array_equal(lw.read(path, absent="zero").to_wide(), [values[:2], [values[2], 0]])
    np.testing.assert_array_equal(lw.read(path, absent="missing").to_wide(), [values[:2], [values[2], np.nan]])


def test_a_measurement_is_found_among_other_columns():
    table = LONG.rename(columns={"value": "expression"}).assign(batch="b1")
    assay = lw.read(table)
    pd.testing.assert_frame_equal(assay.to_wide(), WIDE)
    assert "expression" not in str(assay.summary["unused_columns"])
    with pytest.raises(lw.LikewiseError, match='weight_col="expression" or weight_col="tpm"'):
        lw.read(table.assign(tpm=1.5), user_col="gene", item_col="sample")


def test_absent_applies_to_matrices_and_is_never_ignored():
    np.testing.assert_array_equal(lw.read(WIDE, absent="zero").to_wide(), WIDE.fillna(0))
    np.testing.assert_array_equal(lw.read(WIDE, absent="missing").to_wide(), WIDE)
    assert lw.read(sparse.eye_array(2), absent="missing").to_wide().isna().sum().sum() == 2
    for source, options in (
        ({"user": ["a"], "item": ["x"]}, {"absent": "missing"}),
        ({"a": ["x"]}, {"absent": "missing", "layout": "lists"}),
        ({"user": ["a"], "item": ["x"], "rating": [4]}, {"absent": "zero"}),
    ):
        with pytest.raises(lw.LikewiseError, match="absent="):
            lw.read(source, **options)


def test_wide_relations_with_other_columns_ask_how_to_align():
    full = WIDE.fillna(1)
    A, B = lw.read(full.iloc[:, :-3]), lw.read(full.iloc[:, 3:])
    for other in (B, lw.read(LONG)):
        with pytest.raises(lw.LikewiseError, match='align="inner"'):
            lw.similarity(A, other, "pearson")
    close(lw.similarity(A, B, "pearson", align="inner"), full.iloc[:, 3:-3].T.corr())


@pytest.mark.parametrize(("width", "least"), [(8, 3), (25, 5), (80, 10)])
def test_chance_does_not_fill_a_ranking_of_correlations(width, least):
    random = np.random.default_rng(1)
    answers = random.integers(1, 7, (201, width)).astype(float)
    answers[random.random(answers.shape) < 0.6] = np.nan
    for rows in (answers, lw.read(answers, values="ratings")):
        found = lw.neighbors(rows, k=200, measure="pearson")
        assert found.column("overlap").min() == least
        assert naive.same(found, lw.neighbors(rows, k=200, measure="pearson", min_overlap=least))
        batches = [each.to_pandas() for each in lw.neighbor_batches(rows, k=200, measure="pearson", memory="200kB")]
        pd.testing.assert_frame_equal(pd.concat(batches, ignore_index=True), found.to_pandas())
    assert lw.neighbors(answers, k=200, measure="pearson", min_overlap=2).column("overlap").min() < least
    assert lw.neighbors(answers, measure="pearson", overlap=False).column("overlap") is None
    complete = np.nan_to_num(answers)
    assert lw.neighbors(complete, measure="pearson").column("overlap") is None
    assert lw.Index(complete, "pearson").neighbors(answers[:2]).column("overlap") is not None


@pytest.mark.parametrize("measure", MEASURES)
def test_an_absolute_ranking_has_signs(measure):
    rows = np.random.default_rng(2).normal(size=(150, 6))
    for A, B in ((rows, None), (rows[:3], rows[:20]), (WIDE, None), (sparse.csr_array(rows * (rows**2 > 1)), None)):
        found = lw.neighbors(A, B, 4, measure, absolute=True)
        signed = np.asarray(lw.similarity(A, B, measure))
        owners = np.repeat(np.arange(len(signed)), np.diff(found.indptr))
        close(found.column("sign") * found.scores, signed[owners, found.ids])
    batches = lw.neighbor_batches(rows, k=4, measure=measure, absolute=True, memory="10kB")
    whole = lw.neighbors(rows, k=4, measure=measure, absolute=True)
    close(np.concatenate([each.column("sign") for each in batches]), whole.column("sign"))


@pytest.mark.parametrize("flag", ["pvalues", "overlap", "absolute", "standardize", "corated"])
def test_a_flag_is_a_boolean(flag):
    for value in ("fdr", "false", 1, 0, []):
        with pytest.raises(lw.LikewiseError, match=f"{flag} must be True or False"):
            lw.neighbors(np.eye(3), np.eye(3), measure="pearson", **{flag: value})
    assert len(lw.neighbors(np.eye(3), measure="pearson", **{flag: np.True_}))


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("min_overlap", [None, 2, 4])
def test_a_pair_depends_on_itself_alone(measure, min_overlap):
    rows = np.array([[0, 1, 2, 0], [1, 0, 3, 0], [0, 0, 0, 5], [2, 1, 1, 0], [np.nan, 1, 0, 2]])
    for call in (lw.overlap, lw.similarity):
        alone = call(rows[:4], measure=measure, min_overlap=min_overlap)
        close(call(rows, measure=measure, min_overlap=min_overlap)[:4, :4], alone)
    found = lw.neighbors(rows, measure=measure, min_overlap=min_overlap, overlap=True).to_pandas()
    close(found.overlap, lw.overlap(rows, measure=measure)[found.row, found.neighbor])
    assert lw.overlap(rows)[0, 1] == 1


def test_repeated_row_labels_matter_only_where_rows_are_looked_up(file, command):
    path = file("tissue,a,b,c,d\nliver,1.5,2,0,1\nliver,2.5,1,4,3\nlung,0.5,7,1,1\nskin,3,1,1,9\n")
    expected = pd.read_csv(path, index_col=0).corr()
    close(lw.similarity(path, by="columns", measure="pearson"), expected)
    close(printed(command("similar", path, "--by", "columns", "--measure", "pearson", "--full")).iloc[:, 1:], expected)
    assert len(lw.neighbors(path, rows=["lung"])) == 3
    for options in ({"rows": ["liver"]}, {"deny": ["liver"]}, {"B": expected, "by": "columns", "align": "inner"}):
        with pytest.raises(lw.LikewiseError, match="same label: 'liver'"):
            lw.neighbors(path, **options)


def test_a_recommender_asks_about_measurements_and_repeated_users():
    for fit in (lw.ItemKNN().fit, lw.fit):
        with pytest.raises(lw.LikewiseError, match=r'absent="zero".*values="ratings"'):
            fit(LONG)
        with pytest.raises(lw.LikewiseError, match="same label: 'g00'"):
            fit(COUNTS.rename(index={"g01": "g00"}))
    assert len(lw.ItemKNN().fit(lw.read(LONG, absent="zero")).recommend("g00"))


def test_a_later_table_keeps_the_meaning_of_its_values():
    amounts = lw.read(LONG, absent="zero")
    assert not lw.read_like(LONG, amounts.schema).schema.are_measurements
    plays = lw.read(TABLES["log"], absent="missing")
    assert lw.read_like(TABLES["log"], plays.schema).schema.are_measurements


TABLES = {
    "log": melted(COUNTS, ("user", "item", "plays")).dropna(),
    "ratings": melted(COUNTS % 5 + 1, ("user", "item", "rating")).dropna(),
    "measurements": LONG,
    "wide": WIDE.reset_index(names="id"),
}


@pytest.mark.parametrize("kind", TABLES)
def test_the_command_gives_what_the_library_does(file, command, kind):
    path = file(TABLES[kind].to_csv(index=False))
    for options in ({}, {"by": "columns"}, {"measure": "pearson"}, {"measure": "euclidean"}, {"weighting": "none"}):
        flags = [word for name, value in options.items() for word in (f"--{name}", value)]
        expected = lw.neighbors(path, **options).to_pandas()
        pd.testing.assert_frame_equal(lw.neighbors(TABLES[kind], **options).to_pandas(), expected, check_dtype=False)
        pd.testing.assert_frame_equal(printed(command("similar", path, *flags)), expected, check_dtype=False)


@pytest.mark.parametrize("kind", ["log", "ratings"])
def test_cosines_of_logs_are_about_likings(kind):
    log = lw.read(TABLES[kind])
    likings, values = log.likings().to_wide(), log.to_wide()
    close(lw.similarity(log), lw.similarity(likings))
    close(lw.similarity(log, weighting="none"), lw.similarity(values.fillna(0)))
    close(lw.similarity(log, measure="pearson"), values.T.corr())
    index = pickle.loads(pickle.dumps(lw.Index(log)))
    close(index.similarity(log), lw.similarity(likings))
    close(index.similarity(values.fillna(0)), lw.similarity(values.fillna(0)))


def test_items_are_alike_by_baskets_and_untitled_ones_show_their_id(file, command):
    path = file("customer,product,invoice\nann,tea,1\nann,jam,1\nann,soap,2\nbo,soap,3\nbo,tea,3\n")
    close(lw.similarity(lw.read(path, basket_col="invoice"), by="columns").loc["jam"], [1, 0, 0.5**0.5])
    items = file("item,title\ntea,Green tea\njam,\nrum,Dark rum\n", "items.csv")
    found = printed(command("similar", path, "--basket-col", "invoice", "--items", items, "--like", "tea"))
    assert found.title.tolist() == ["jam", "soap"]
    close(found.score, [0.5**0.5, 0.5])
