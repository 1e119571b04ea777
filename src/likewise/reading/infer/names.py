"""The header names that say what a column is for. Earlier ones are preferred."""

from collections.abc import Collection, Sequence

from likewise.data.columns import simplified

_NAMES = {
    "user": """user customer cust client member listener visitor shopper buyer reviewer reader viewer player subscriber
        person account student respondent u uid follower from source src row session transaction order invoice
        basket""",
    "item": """item movie film product prod sku stock asin isbn song track artist album book article game anime video
        show recipe joke business venue place course page post content i iid followee friend to target dst destination
        column title""",
    "rating": "rating ratings stars star rate overall bookrating userrating",
    "weight": """weight weights plays playcount listencount listens count counts quantity qty amount clicks views
        purchases visits frequency freq value score hours playtime n""",
    "time": """timestamp time datetime date ts invoicedate orderdate purchasedate transactiondate eventtime eventdate
        createdat ratedat playedat unixtime unixreviewtime""",
    "event": """event eventtype eventname action actiontype behavior behaviortype behaviour interaction interactiontype
        activity type""",
}
_ID_ENDINGS = ("id", "code", "no", "number", "key", "idx", "", "name")
ROLES = ("user", "item", "rating", "weight", "time")  # those that are looked for unasked


def _preferences(role: str) -> dict[str, int]:
    """Return the rank of each simplified name for a role. The best has the lowest."""
    endings = _ID_ENDINGS if role in ("user", "item") else ("",)
    names = dict.fromkeys(stem + ending for stem in _NAMES[role].split() for ending in endings)
    return {name: rank for rank, name in enumerate(names)}


_PREFERENCE = {role: _preferences(role) for role in _NAMES}
_USUAL = frozenset({"id", "name", "price", "year", "age"}).union(*(_PREFERENCE[role] for role in ROLES))


def recognize(names: Sequence[object], role: str, taken: Collection[int] = ()) -> int | None:
    """Return the position of the column best named for a role, other than those taken, or None."""
    ranks = _PREFERENCE[role]
    known = [(ranks[name], at) for at, name in enumerate(map(simplified, names)) if name in ranks and at not in taken]
    return min(known)[1] if known else None


def count_known(names: Sequence[object]) -> int:
    """Return how many of the names are usual headers. A single letter is as likely an id."""
    return sum(1 for name in map(simplified, names) if len(name) > 1 and name in _USUAL)


def is_id_like(name: object) -> bool:
    """Return whether a column of this name is likely to hold ids."""
    text = str(name).strip()
    plain = simplified(text)
    if plain in ("", "id", "index", "name", "label", "key", "unnamed0"):
        return True
    if text.endswith(("Id", "ID")) or text.lower().endswith(("_id", " id", ".id", "-id")):
        return True
    return len(text) > 1 and (plain in _PREFERENCE["user"] or plain in _PREFERENCE["item"])
