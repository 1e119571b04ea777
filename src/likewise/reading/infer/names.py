"""The header names that say what a column is for. Earlier ones are preferred."""

from collections.abc import Collection, Sequence
from typing import Any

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
_PREFERENCE = {
    role: {
        name: at
        for at, name in reversed(
            list(
                enumerate(
                    stem + end for stem in stems.split() for end in (_ID_ENDINGS if role in ("user", "item") else ("",))
                )
            )
        )
    }
    for role, stems in _NAMES.items()
}


def recognise(names: Sequence[Any], role: str, taken: Collection[int] = ()) -> int | None:
    """The position of the column best named for a role."""
    ranks = _PREFERENCE[role]
    known = [
        (ranks[simplified(name)], at) for at, name in enumerate(names) if simplified(name) in ranks and at not in taken
    ]
    return min(known)[1] if known else None


def count_known(names: Sequence[Any]) -> int:
    """How many are usual headers. A single letter is as likely an id."""
    plain = [name for name in map(simplified, names) if len(name) > 1]
    return sum(
        name in ("id", "name", "price", "year", "age")
        or any(name in ranks for ranks in map(_PREFERENCE.__getitem__, ROLES))
        for name in plain
    )


def is_id_like(name: Any) -> bool:
    text = str(name).strip()
    if simplified(text) in ("", "id", "index", "name", "label", "key", "unnamed0") or text.endswith(("Id", "ID")):
        return True
    is_entity = len(text) > 1 and any(simplified(text) in _PREFERENCE[role] for role in ("user", "item"))
    return is_entity or text.lower().endswith(("_id", " id", ".id", "-id"))
