"""A relation's event table, on seeded synthetic logs, against a slow reference in pandas."""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import likewise as lw

pytestmark = pytest.mark.filterwarnings("ignore:Skipped")

WORTHS = {"view": 1, "buy": 4, "return": -4, "impression": 0}
START = 1_600_000_000
LIMITS = [
    {"min_user_items": 5},
    {"min_item_users": 6},
    {"max_user_items": 8},
    {"min_user_items": 3, "min_item_users": 3, "max_user_items": 10},
]


class Case(NamedTuple):
    table: pd.DataFrame
    options: dict
    events: pd.DataFrame  # what `to_events` should give
    are_ratings: bool

    def read(self, **limits):
        return lw.read(self.table, **self.options, **limits)


def synthetic_log(seed, extras):
    """Return a log with repeats, returns, ties in time and blanks in every column that may have them."""
    random = np.random.default_rng(seed)
    size = 300

    def with_blanks(values):
        return pd.Series(values).mask(random.random(size) < 0.06)

    users = (30 * random.random(size) ** 2).astype(int)
    items = (25 * random.random(size) ** 2).astype(int)
    columns = {
        "user": with_blanks(users if seed % 2 else [f"u{user}" for user in users]),
        "item": with_blanks([f"i{item}" for item in items] if seed % 2 else items),
        "weight": random.choice([-1, 0, 1, 1, 2.5], size),
        "rating": with_blanks(random.integers(1, 6, size)),
        "time": with_blanks(START + 3600 * random.integers(60, size=size)),
        "basket": with_blanks([f"b{user}-{random.integers(3)}" for user in users]),
        "type": random.choice(list(WORTHS), size),
    }
    return pd.DataFrame(columns)[["user", "item", *extras]]


def usable_lines(table):
    events = table.rename(columns={"weight": "value", "rating": "value"})
    has_owner = events.user.notna()
    if "basket" in events:
        has_owner |= events.basket.notna()
    events = events[has_owner & events.item.notna()]
    if "type" in events:
        worths = events.type.map(WORTHS)
        amounts = events.get("value", pd.Series(1, events.index))
        amounts = amounts.where(worths >= 0, amounts.abs().replace(0, 1))
        events = events.assign(value=amounts * worths)[worths != 0]
    if "value" in events:
        events = events[events.value.notna()]
    if "time" in events:
        events = events.assign(time=pd.to_datetime(events.time.fillna(events.time.min()), unit="s"))
        events = events.sort_values("time", kind="stable")
    return events[[name for name in ("user", "item", "value", "time", "basket", "type") if name in events]]


EXTRAS = [
    tuple(filter(None, names))
    for names in itertools.product(["", "weight", "rating"], ["", "time"], ["", "basket"], ["", "type"])
    if not {"rating", "type"} <= set(names)
]


@pytest.fixture(params=list(itertools.product(range(2), EXTRAS)), ids=lambda pair: "-".join([str(pair[0]), *pair[1]]))
def case(request):
    seed, extras = request.param
    table = synthetic_log(2 * request.param_index + seed, extras)
    options = {"basket_col": "basket"} if "basket" in extras else {}
    if "type" in extras:
        options["event_weights"] = WORTHS
    return Case(table, options, usable_lines(table), "rating" in extras)


def lines_of(frame):
    return [tuple(None if pd.isna(cell) else cell for cell in line) for line in frame.itertuples(index=False)]


def without_outweighed(events):
    """Return, of a pair that has a return, the events after its last one if they make up for it, or else that alone."""
    histories = {}
    for line in events.itertuples():
        histories.setdefault((line.user, line.item), []).append(line)
    kept = []
    for lines in histories.values():
        returns = [at for at, line in enumerate(lines) if line.type == "return"]
        if returns:
            last, *later = lines[returns[-1] :]
            lines = later if sum(line.value for line in later) >= -last.value else [last]
        kept += [line.Index for line in lines]
    return events.loc[kept]


def merged(events, are_ratings):
    """Return each pair's value. The events are in order of time, so the last rating is the latest."""
    if "type" in events:
        events = without_outweighed(events)
    values = events.assign(value=events.get("value", 1)).groupby(["user", "item"]).value
    return values.last() if are_ratings else values.sum().loc[lambda totals: totals != 0]


def pairs_of(relation):
    return {(user, item): value for user, item, value, *_ in lines_of(relation.to_edges())}


def is_among(events, pairs):
    return np.array([pair in pairs for pair in zip(events.user, events.item, strict=True)])


def check(relation, events, are_ratings):
    """Assert that a relation holds just these events, and that its matrix, times and baskets are theirs."""
    ours = relation.to_events()
    if "type" in ours:
        ours["value"] *= ours.type.map(WORTHS)
    assert list(ours) == list(events)
    assert lines_of(ours) == lines_of(events)
    values = merged(events, are_ratings)
    assert pairs_of(relation) == values.to_dict()
    assert relation.matrix.nnz == len(values)
    if "time" in events:
        last_times = events.groupby(["user", "item"]).time.max()[values.index]
        assert relation.to_edges().set_index(["user", "item"]).time.to_dict() == last_times.to_dict()
    if "basket" in events:
        amounts = merged(events.assign(user=events.basket).drop(columns="type", errors="ignore"), are_ratings=False)
        assert pairs_of(relation.by_basket()) == dict.fromkeys(amounts[amounts > 0].index, 1)
    else:
        assert relation.by_basket() is None


def test_every_usable_line_is_kept(case, tmp_path):
    check(case.read(), case.events, case.are_ratings)
    case.table.to_csv(tmp_path / "log.csv", index=False, float_format="%.12g")
    check(lw.read(tmp_path / "log.csv", **case.options), case.events, case.are_ratings)


def test_lists_keep_their_order():
    random = np.random.default_rng(0)
    lists = {f"u{user}": random.integers(9, size=random.integers(8)).tolist() for user in random.permutation(20)}
    events = pd.DataFrame([(user, item) for user, items in lists.items() for item in items], columns=["user", "item"])
    check(lw.read(lists, layout="lists"), events, are_ratings=False)


def test_transposing_swaps_users_and_items(case):
    events = case.events[case.events.user.notna()].drop(columns="basket", errors="ignore")
    check(case.read().T, events.assign(user=events.item, item=events.user), case.are_ratings)
    check(case.read().T.T, events, case.are_ratings)


@pytest.mark.parametrize("by", ["time", "latest", "random", "users"])
def test_a_split_deals_out_the_events(case, by):
    events = case.events
    if by in ("time", "latest") and "time" not in events:
        with pytest.raises(lw.LikewiseError, match="needs times"):
            lw.split(case.read(), by)
        return
    train, test = lw.split(case.read(), by, test=0.3, seed=1)
    held = test.to_events()
    if by == "time":
        is_held = events.time >= held.time.min()
    elif by == "users":
        is_held = events.user.isin(held.user.tolist())
    else:
        is_held = is_among(events, pairs_of(test))
    assert 0.05 < is_held.mean() < 0.7
    check(train, events[~is_held], case.are_ratings)
    check(test, events[is_held], case.are_ratings)
    assert train.schema == test.schema == case.read().schema
    if by == "latest":
        last_trained = train.to_edges().groupby("user").time.max()
        assert all(time >= last_trained[user] for user, time in test.to_edges()[["user", "time"]].to_numpy())


def within_limits(events, are_ratings, min_user_items=0, min_item_users=0, max_user_items=np.inf):
    """Return the events without bots, and then of the core. Rare users' lines in baskets stay, as anonymous ones."""
    pairs = list(merged(events, are_ratings).index)
    users = set(events.user.dropna())
    items = set(events.item)
    bots = {user for user in users if sum(owner == user for owner, _ in pairs) > max_user_items}
    users -= bots
    while True:
        pairs = [(user, item) for user, item in pairs if user in users and item in items]
        rare_users = {user for user in users if sum(owner == user for owner, _ in pairs) < min_user_items}
        rare_items = {item for item in items if sum(own == item for _, own in pairs) < min_item_users}
        if not rare_users and not rare_items:
            break
        users -= rare_users
        items -= rare_items
    events = events[events.item.isin(items) & ~events.user.isin(bots)]
    events = events.assign(user=events.user.where(events.user.isin(users)))
    return events[events.user.notna() | events.basket.notna()] if "basket" in events else events[events.user.notna()]


@pytest.mark.parametrize("limits", LIMITS, ids=lambda limits: "-".join(limits))
def test_limits_cut_the_events(case, limits):
    expected = within_limits(case.events, case.are_ratings, **limits)
    if merged(expected, case.are_ratings).empty:
        with pytest.raises(lw.LikewiseError, match="Nothing is left"):
            case.read(**limits)
        return
    check(case.read(**limits), expected, case.are_ratings)
    check(lw.read(case.read(), **limits), expected, case.are_ratings)
