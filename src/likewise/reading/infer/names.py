"""The header names that say what a column is for. Earlier ones are preferred."""

import re
from collections.abc import Collection, Sequence

from likewise.data.columns import simplified

_PEOPLE = """user customer cust client member listener visitor shopper buyer reviewer reader viewer player subscriber
    person account student respondent participant patient profile uid email
    kunde kunden cliente usuario utilisateur"""
_VISITS = "session transaction order invoice basket"  # they stand for the user where no person is named
_THINGS = """item movie film product prod sku stock asin bookid isbn lineitem song track artist album book article
    game anime video show recipe joke business venue place course page post content iid artikel produkt produit
    producto produto"""
_ENDS = {  # of a link or a cell; among many columns, "source" alone is as likely a sales channel
    "user": "u follower from source src row",
    "item": "i followee friend to target dst destination column",
}
_OCCASIONS = """event invoice order purchase transaction sale created rated played watched viewed review rating visit
    unix unixreview utc start end"""
_CLOCKS = ("timestamp", "time", "datetime", "date", "ts", "at")
_TIMES = [
    *_CLOCKS[:-1],
    *(occasion + clock for clock in _CLOCKS for occasion in _OCCASIONS.split()),
    *("date" + occasion for occasion in _OCCASIONS.split()),
]
_NAMES = {
    "user": f"{_PEOPLE} {_ENDS['user']} {_VISITS}",
    "item": f"{_THINGS} {_ENDS['item']} title",
    "rating": """rating ratings stars star rate overall bookrating userrating myrating yourrating starrating
        reviewrating reviewscore reviewstars userscore myscore liked""",
    "weight": """weight weights plays playcount listencount listens count counts quantity qty amount clicks views
        purchases visits frequency freq value score hours playtime n menge anzahl cantidad quantidade quantité""",
    "time": " ".join(_TIMES),
    "event": """event eventtype eventname action actiontype behavior behaviortype behaviour behaviourtype interaction
        interactiontype activity type""",
}
_ID_ENDINGS = ("id", "code", "no", "number", "key", "idx", "uuid", "sku", "uri", "", "name", "email")
_ID_WORDS = frozenset({*_ID_ENDINGS, "title", "unique", "pseudo", "asin", "isbn"})
_PLAIN_IDS = ("", "id", "index", "name", "label", "key", "unnamed0")
_HINTS = {
    "rating": frozenset({"rating", "stars", "liked", "thumbs", "vote"}),
    "time": frozenset(_CLOCKS),
}
_OF_SOMETHING_ELSE = {  # a fact about the user or the item, and not about the event
    "rating": "average avg mean median count num number total id date time at",
    "time": "birth birthday birthdate born dob release released published signup registration joined",
}
MOST_COLUMNS = 300  # beyond which names are features', and only whole names count
ROLES = ("user", "item", "rating", "weight", "time")


def _ranks(stems: str, endings: Sequence[str] = ("",)) -> dict[str, int]:
    """Return the rank of each simplified name. The best has the lowest."""
    names = dict.fromkeys(stem + ending for stem in stems.split() for ending in endings)
    return {name: rank for rank, name in enumerate(names)}


_PREFERENCE = {role: _ranks(stems, _ID_ENDINGS if role in _ENDS else ("",)) for role, stems in _NAMES.items()}
_USUAL = frozenset({"id", "name", "price", "year", "age"}).union(*(_PREFERENCE[role] for role in ROLES))
_STEMS = {"user": frozenset(_PEOPLE.split()), "item": frozenset(_THINGS.split())}
_SURE = {"user": _ranks(_PEOPLE, _ID_ENDINGS), "item": _ranks(_THINGS, _ID_ENDINGS)}
_BASKETS = _ranks("basket order invoice transaction receipt cart", ("", "id", "no", "number"))
_END_NAMES = {role: _ranks(stems, _ID_ENDINGS) for role, stems in _ENDS.items()}


def plain(name: object) -> str:
    """Return a simplified name without its note of a type or a unit, as in "rating:float" or "Time (UTC)"."""
    text = str(name)
    if ":" in text or text.endswith((")", "]")):
        text = re.sub(r"(?<=.)(?::[a-z_]+|\([^()]*\)|\[[^\[\]]*\])$", "", text)
    return simplified(text)


def words(name: object) -> list[str]:
    """Return the words of a name in lower case, whether spaces, marks or capitals divide them."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).casefold())


def named_for(names: Sequence[object], role: str, taken: Collection[int] = ()) -> list[int]:
    """Return the positions of the columns that have a usual name for a role, best first, but for those taken."""
    ranks = _PREFERENCE[role]
    known = [(ranks[name], at) for at, name in enumerate(map(plain, names)) if name in ranks and at not in taken]
    return [at for _, at in sorted(known)]


def recognize(names: Sequence[object], role: str, taken: Collection[int] = ()) -> int | None:
    """Return the position of the column best named for a role, other than those taken, or None."""
    return next(iter(named_for(names, role, taken)), None)


def is_sure(name: object, side: str) -> bool:
    """Return whether a usual name for a user is a person's, or one for an item is a thing's."""
    return plain(name) in _SURE[side]


def is_end(name: object, side: str) -> bool:
    """Return whether a name is that of one end of a link, such as "source" for the user or "to" for the item."""
    return plain(name) in _END_NAMES[side]


def hinted(names: Sequence[object], role: str, taken: Collection[int] = ()) -> list[int]:
    """Return the positions of longer names that hold a role's word, such as "billing_email" or "IMDb Rating"."""
    if len(names) > MOST_COLUMNS:
        return []
    return [at for at, name in enumerate(names) if at not in taken and _hints_at(name, role)]


def is_of_something_else(name: object, role: str) -> bool:
    """Return whether a name says that a rating or a time is not the event's own, as "birth_date" does."""
    return not set(words(name)).isdisjoint(_OF_SOMETHING_ELSE[role].split())


def may_be_duration(name: object) -> bool:
    """Return whether a usual name for a time is as usual for a length of time, as "visit_time" is."""
    return plain(name).endswith("time") and plain(name) not in ("time", "datetime", "eventtime", "unixtime")


def count_known(names: Sequence[object]) -> int:
    """Return how many of the names are usual headers. A single letter is as likely an id."""
    return sum(1 for name in map(plain, names) if len(name) > 1 and name in _USUAL)


def is_id_like(name: object) -> bool:
    """Return whether a column of this name is likely to hold ids."""
    if says_id(name) or is_plain_id(name):
        return True
    return len(str(name).strip()) > 1 and (plain(name) in _PREFERENCE["user"] or plain(name) in _PREFERENCE["item"])


def names_baskets(name: object) -> bool:
    """Return whether a column of this name says which lines were bought together."""
    return plain(name) in _BASKETS


def is_plain_id(name: object) -> bool:
    """Return whether a name says that a column tells lines apart, and not what they are."""
    return simplified(name) in _PLAIN_IDS


def says_id(name: object) -> bool:
    """Return whether the last word of a name is "id"."""
    text = str(name).strip()
    return text.endswith(("Id", "ID")) or text.lower() == "id" or text.lower().endswith(("_id", " id", ".id", "-id"))


def _hints_at(name: object, role: str) -> bool:
    parts = words(name)
    if role in _HINTS:
        return not _HINTS[role].isdisjoint(parts) and not is_of_something_else(name, role)
    while parts and parts[-1] in _ID_WORDS:  # "user_pseudo_id" is a user, but "user_agent" and "the game" are none
        if not _STEMS[role].isdisjoint(parts[-2:]):
            return True
        parts.pop()
    return False
