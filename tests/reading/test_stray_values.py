"""A stray value never changes what the others mean."""

import numpy as np
import pandas as pd
import pytest

import likewise as lw
from likewise.data.clock import YEAR, last_time, refuse_leap
from likewise.data.events import DAY

pytestmark = pytest.mark.filterwarnings("ignore:Skipped")

START = pd.Timestamp("2023-03-01")
SECONDS = int(START.timestamp())


def synthetic_log(size=300, seed=0, **columns):
    """Return a log in which no pair comes twice."""
    pairs = np.random.default_rng(seed).permutation(2 * size)[:size]
    return pd.DataFrame({"user": pairs // 20, "item": pairs % 20, **columns})


def moments(size=300, days=400):
    return START + pd.to_timedelta(np.random.default_rng(1).integers(days * 86_400, size=size), unit="s")


@pytest.fixture
def written(tmp_path):
    def write(table, **cells):
        """Write the table, with these cells on line 9."""
        table = table.astype(str)
        for name, cell in cells.items():
            table.loc[7, name] = str(cell)
        table.to_csv(tmp_path / "log.csv", index=False)
        return tmp_path / "log.csv"

    return write


def remedies(path, **options):
    """Return the arguments that the error about line 9 offers."""
    with pytest.raises(lw.LikewiseError, match=r"line 9\b") as caught:
        lw.read(path, **options)
    return {option.name: option.value for option in caught.value.options}


@pytest.mark.parametrize("stray", [9, -1, 6, 44, 5.5, -3])
def test_a_stray_rating_is_asked_about(written, stray):
    stars = np.tile([1, 2, 3, 4, 5], 200)
    path = written(synthetic_log(1000, rating=stars), rating=stray)
    offered = remedies(path)
    assert lw.read(path, missing=offered["missing"]).scale == (1, 5, 3)
    if isinstance(offered["scale"], tuple):
        assert lw.read(path, scale=offered["scale"]).entries.nnz == 1000


@pytest.mark.parametrize(
    ("counts", "scale"),
    [
        ({1: 1, 4: 500, 5: 500}, (1, 5)),
        ({0.5: 1, 1: 300, 3: 300, 5: 300}, (0.5, 5)),
        ({0: 1, 1: 200, 2: 200, 3: 200, 4: 200, 5: 200}, (0, 5)),
        ({3: 300, 4: 400, 5: 200, 6: 30, 7: 8, 8: 2, 9: 1}, (1, 10)),
        ({-2: 1, -1: 12, 0: 100, 1: 400, 2: 300}, (-2, 2)),
        ({2: 1, 3: 2, 4: 1, 9: 1}, (1, 10)),
    ],
)
def test_a_rare_level_of_an_ordinary_scale_is_read(counts, scale):
    stars = np.repeat(list(counts), list(counts.values()))
    assert lw.read(synthetic_log(len(stars), rating=stars)).scale[:2] == scale


@pytest.mark.parametrize("counts", [[2, 3, 3, 4, 3, 1], [40, 60, 80, 70, 30, 40], [300, 20, 5, 20, 300, 1]])
def test_a_nine_beyond_five_stars_is_asked_about(counts):
    stars = np.repeat([1, 2, 3, 4, 5, 9], counts)
    with pytest.raises(lw.LikewiseError, match="missing=9"):
        lw.read(synthetic_log(len(stars), rating=stars))


def test_minus_one_is_asked_about_however_common(written):
    path = written(synthetic_log(rating=np.r_[np.arange(250) % 10 + 1, [-1] * 50]), rating=-1)
    assert remedies(path)["missing"] == -1


def test_a_rating_outside_a_stated_scale_is_placed(written):
    assert "missing" in remedies(written(synthetic_log(rating=3), rating=9), scale=(1, 5))


@pytest.mark.parametrize("form", ["%d%m%Y", "%m%d%Y", "%Y", "%Y%m", "%Y%m%d", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S"])
def test_dates_without_punctuation(written, form):
    table = synthetic_log(time=moments().strftime(form))
    dates = pd.to_datetime(table.time, format=form)
    for source in (written(table), table.astype({"time": int})):
        assert lw.read(source).to_events().time.tolist() == sorted(dates)
    log = lw.read(written(table, time=0))
    assert log.summary["undated_lines"] == 1
    assert log.to_events().time.tolist()[1:] == sorted(dates.drop(7))


@pytest.mark.parametrize(
    ("unit", "stray"),
    [(1, SECONDS * 1000), (1, SECONDS * 10**9), (1000, SECONDS), (1, 20230301), (1, 3_502_915_200), (1, "soon")],
)
def test_a_stray_among_counted_times_is_asked_about(written, unit, stray):
    path = written(synthetic_log(time=(SECONDS + 5000 * np.arange(300)) * unit), time=stray)
    remedies(path)
    assert lw.read(path, time_col=False).entries.nnz == 300


def test_a_change_of_unit_halfway_is_asked_about():
    times = (SECONDS + np.arange(300)) * np.repeat([1, 1000], [100, 200])
    with pytest.raises(lw.LikewiseError, match=r"row 1\b.*same unit"):
        lw.read(synthetic_log(time=times))


@pytest.mark.parametrize("step", [1, 7, 300, 10**4])
def test_times_that_only_count_are_kept(step):
    log = lw.read(synthetic_log(time=step * np.arange(300)))
    assert log.events.times.tolist() == (step * np.arange(300)).tolist()


@pytest.mark.parametrize("stray", ["2081-03-01", "9999-12-31", "1970-01-01", "1923-03-01"])
def test_a_far_date_is_asked_about(written, stray):
    table = synthetic_log(time=moments().strftime("%Y-%m-%d"))
    assert remedies(written(table, time=stray)) == {"time_col": False}
    assert lw.read(written(table, time="")).entries.nnz == 300


def test_a_placeholder_in_the_future_is_asked_about_however_common():
    with pytest.raises(lw.LikewiseError, match=r"row 201\b.*9999-12-31"):
        lw.read(synthetic_log(time=["2023-03-01"] * 200 + ["9999-12-31"] * 100))


@pytest.mark.parametrize("direction", [1, -1])
def test_a_long_thin_tail_is_read(direction):
    ages = 100 * DAY * np.random.default_rng(2).lognormal(0, 1, 3000)
    times = 1.2e9 + direction * ages
    assert np.ptp(lw.read(synthetic_log(3000, time=times.round())).events.times) > 5 * YEAR


def test_one_person_may_come_back_after_years():
    assert lw.read(synthetic_log(30, time=[*moments(29, days=2) - pd.Timedelta(days=1000), START])).entries.nnz == 30


def test_one_late_event_does_not_move_the_clock():
    times = SECONDS + 600.0 * np.arange(2000)
    assert last_time(times) == times[-1]
    late = np.append(times, times[-1] + 200 * DAY)
    assert last_time(late) == times[-1]
    table = synthetic_log(2001, time=late)
    scores = lw.Popular(half_life=7).fit(table).recommend(history=[], k=20).to_pandas().score
    assert scores.min() > scores.max() / 2


def test_fresh_times_may_not_leap():
    refuse_leap(np.array([SECONDS - YEAR, SECONDS + 2 * YEAR]), SECONDS - DAY, SECONDS)
    with pytest.raises(lw.LikewiseError, match="2081-01-01"):
        refuse_leap(np.array([SECONDS + DAY, 3_502_915_200]), SECONDS - YEAR, SECONDS)


def test_one_line_does_not_swap_day_and_month(written):
    table = synthetic_log(time=moments(days=12).strftime("%d/%m/%Y"))
    assert "time_format" in remedies(written(table, time="03/25/2023"))
    assert lw.read(written(table, time="13/03/2023")).summary["period"].startswith("2023-03-01")


def test_a_faulty_first_date_takes_the_blame(written):
    table = synthetic_log(time=["03/25/2023", *moments(299).strftime("%d/%m/%Y")])
    with pytest.raises(lw.LikewiseError, match=r"line 2\b"):
        lw.read(written(table))


def test_a_bar_code_is_no_quantity(written):
    path = written(synthetic_log(qty=np.arange(300) % 9 + 1), qty=4006381333931)
    offered = remedies(path)
    assert lw.read(path, missing=offered["missing"]).entries.data.max() == 9
    assert lw.read(path, values=offered["values"]).entries.data.max() > 4e12


def test_a_heavy_tail_of_weights_is_read():
    plays = np.random.default_rng(3).zipf(1.5, 3000)
    assert lw.read(synthetic_log(3000, plays=plays)).entries.data.max() > 1e6


def test_one_comma_does_not_multiply_the_others(written):
    path = written(synthetic_log(weight=[f"{1 + n / 1000:.3f}" for n in range(300)]), weight="2,5")
    with pytest.raises(lw.LikewiseError, match=r"'2,5'.*decimal="):
        lw.read(path)
    remedies(path, decimal=".")


@pytest.mark.parametrize("stray", ["guest", "1.5", "007"])
def test_integer_ids_are_found_beside_a_text_one(written, stray):
    table = synthetic_log()
    model = lw.Popular().fit(written(table, user=stray, item=stray))
    user = int(table.user[0])
    listed = model.recommend(user, k=30, deny=[3]).to_pandas()["item"].astype(str)
    assert set(listed) == {stray, *map(str, range(20))} - {"3", *table.item[table.user == user].astype(str)}


STRAYS = ["", "NA", "x", "-1", "0", "9", "44", "4,5", "1e30", "-1e30", "inf", "1677628800000", "20230301", "2081-01-01"]
STRAYS += ["13/25/2023", "03/25/2023", "0000-00-00", "2023", "99999999999999999999999"]


def meanings(log, pair):
    """Return what each line but one was taken to mean."""
    edges = log.to_edges().assign(liked=log.is_liked()).astype({"user": str, "item": str})
    return edges.set_index(["user", "item"]).drop([pair], errors="ignore").sort_index()


@pytest.mark.parametrize("seed", range(5))
def test_one_corrupt_cell_changes_no_other_line(tmp_path, seed):
    random = np.random.default_rng(seed)
    name, values = [("rating", random.integers(1, 6, 300)), ("qty", random.geometric(0.3, 300))][seed % 2]
    form = ["%s", "%Y%m%d", "%d/%m/%Y", "%Y-%m-%d %H:%M:%S", "%Y%m"][seed % 5]
    times = moments().as_unit("s").astype(int) if form == "%s" else moments().strftime(form)
    table = synthetic_log(seed=seed, **{name: values}, time=times).astype(str)
    path = tmp_path / "log.csv"
    table.to_csv(path, index=False)
    clean = lw.read(path)
    for stray in STRAYS:
        for column in (name, "time", random.choice(["user", "item"])):
            row = random.choice([0, random.integers(300)])
            corrupt = table.copy()
            corrupt.loc[row, column] = stray
            corrupt.to_csv(path, index=False)
            try:
                log = lw.read(path)
            except lw.LikewiseError as error:
                message = str(error)
            else:
                expected = meanings(clean, tuple(table.iloc[row, :2]))
                moved = tuple(corrupt.iloc[row, :2])
                actual = meanings(log, moved).drop([tuple(table.iloc[row, :2])], errors="ignore")
                assert actual.equals(expected.drop([moved], errors="ignore")), (column, stray)
                continue
            assert f"line {row + 2} " in message, (column, stray, message)
