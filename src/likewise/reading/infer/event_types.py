"""What the types of event in a log are worth, when the caller has not said."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from likewise.errors import LikewiseError, Option, listing
from likewise.reading.options import ReadOptions
from likewise.reading.table import Table

# Of the words in a name, the one that is listed first decides: "view cart" is a view, and "order refunded" a refund.
_WORTHS = (
    (-5.0, "return refund chargeback"),
    (-3.0, "dislike hide hidden block reject dismiss downvote thumbsdown thumbdown notinterested ban"),
    (-1.0, "skip"),
    (0.0, "impression"),  # the site showed it, and the user did nothing
    (1.0, "view pageview pv click select tap open visit browse detail"),
    (3.0, "checkout"),
    (5.0, "purchase buy bought order transaction sale paid subscribe"),
    (3.0, "cart basket bag like love fav fave favorite favourite wishlist wish save bookmark follow share download"),
    (3.0, "upvote thumbsup thumbup install"),
    (1.0, "play listen watch read stream scrobble"),
)
_UNDOING = "remove delete cancel undo"
# They say nothing by themselves. Any other word may change the meaning, as in "purchase failed", and so is asked about.
_NEUTRAL = """add to from a the on item product page content video song track article post movie list event user
    begin start complete place web app"""
_MOST_SHOWN = 30


def _forms(words: str) -> set[str]:
    """Return the words with their plurals and participles."""
    stems = [(word, word.removesuffix("e"), word + word[-1]) for word in words.split()]
    plain = {word + ending for word, _, _ in stems for ending in ("", "s", "es")}
    return plain | {stem + ending for each in stems for stem in each for ending in ("ed", "ing")}


_LEVELS = [(worth, _forms(words)) for worth, words in _WORTHS]
_DISLIKES = _LEVELS[1][1]
_UNDOING_FORMS = _forms(_UNDOING)
_MEANINGFUL = set().union(*(forms for _, forms in _LEVELS))
_KNOWN = _MEANINGFUL | _UNDOING_FORMS | _forms(_NEUTRAL) | {"un"}


def usual_worth(name: str) -> float | None:
    """Return what a type of event of this name is usually worth, or None if its words do not say."""
    words = _words(name)
    if words is None:
        return None
    worth = next((worth for worth, forms in _LEVELS if not forms.isdisjoint(words)), None)
    if "un" not in words and _UNDOING_FORMS.isdisjoint(words):
        return worth
    if worth is None:
        return None if "un" in words else -3.0
    return -worth if worth > 0 else None


def with_zero_dislikes_as_rejections(options: ReadOptions) -> ReadOptions:
    """Return the options with the usual worth for a type such as "hide" that is stated to be worth 0.

    To leave it out would be to recommend what was hidden.
    """
    worths = options.event_weights or {}
    dislikes = [name for name, worth in worths.items() if not worth and not _DISLIKES.isdisjoint(_words(name) or ())]
    usual = {name: worth for name in dislikes if (worth := usual_worth(name))}
    return replace(options, event_weights={**worths, **usual}) if usual else options


def _words(name: str) -> list[str] | None:
    """Return the known words that spell a name, with or without gaps between them; or None."""
    letters = re.sub(r"[\W_]+", "", name.casefold())
    spellings: dict[int, list[str]] = {0: []}  # of the first so many letters, by the longest last word
    for end in range(1, min(len(letters), 60) + 1):
        start = next((start for start in spellings if letters[start:end] in _KNOWN), None)
        if start is not None:
            spellings[end] = [*spellings[start], letters[start:end]]
    return spellings.get(len(letters))


def type_names(table: Table, roles: Mapping[str, int]) -> list[str]:
    """Return the types of event in a log, or in a part of one, but for odd ones that never come with an item."""
    codes, written = table.ids(roles["event"])
    names = [*map(str, written), ""]  # a blank's code is -1
    is_used = np.zeros(len(names), bool)
    is_used[codes] = True
    if any(usual_worth(names[at]) is None for at in np.flatnonzero(is_used)):
        is_used[:] = False
        is_used[codes[table.ids(roles["item"])[0] >= 0]] = True
    return [names[at] for at in np.flatnonzero(is_used)]


def with_usual_worths(
    roles: Mapping[str, int], options: ReadOptions, names: Iterable[str], title: str
) -> tuple[dict[str, int], ReadOptions]:
    """Return the roles and the options with a worth for each of these types, which the column of this title holds.

    One type alone tells no line from another, so unless it is a rejection its column loses its role.
    """
    worths = {name: usual_worth(name) for name in sorted(set(names))}
    if len(worths) <= 1 and all((worth or 0) >= 0 for worth in worths.values()):
        return {role: at for role, at in roles.items() if role != "event"}, options
    known = {name: worth for name, worth in worths.items() if worth is not None}
    unknown = [name for name in worths if name not in known]
    if not unknown:
        return dict(roles), replace(options, event_weights=known)
    example = {name: int(known.get(name, 1)) for name in worths}
    stated = Option("event_weights", example) if len(example) <= _MOST_SHOWN else Option("event_weights")
    raise LikewiseError(
        t"What kind of event is {listing(unknown)}, in {title}? Say what each type is worth with {stated}, where 0 "
        t"leaves a type out and less than 0 is a rejection; or count all lines alike with {Option('event_col', False)}."
    )
