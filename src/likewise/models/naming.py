"""Items as people name them."""

import difflib
from typing import Any

from likewise.data.labels import Labels
from likewise.errors import LikewiseError, listing


def resolve(texts: list[str], known: Labels, catalogue: Any, suggests: bool = True) -> list[Any]:
    """Items by id, or with an items table by title."""
    if catalogue is not None:
        return [catalogue.resolve(text, known, suggests) for text in texts]
    places = known.find([text.strip() for text in texts])
    if (places >= 0).all():
        return known[places].tolist()
    missed, by_name = texts[places.argmin()], {str(label).casefold(): label for label in (known if suggests else ())}
    close = [by_name[name] for name in difflib.get_close_matches(missed.casefold(), by_name, 5)]
    raise LikewiseError(
        f"No item has the id {missed!r}. "
        + (f"Did you mean {listing(close)}?" if close else "For titles, pass a table of them as items=.")
    )
