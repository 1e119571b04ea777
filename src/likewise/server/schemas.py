"""What requests may hold, with their limits. OpenAPI is made from these and from the `answers`."""

from typing import Annotated, Literal, NotRequired, Self, TypedDict

from pydantic import BaseModel, ConfigDict, Field, model_validator, with_config

from likewise.options import HELP

MOST_BYTES = 2 * 10**6
MOST_K = 1000
MOST_USERS = 1000
MOST_HISTORY = 10_000
MOST_LINES = 100_000
MOST_EVENTS = 10_000
MOST_CHANGES = 10_000

_STRICT = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

Id = str | int | float
K = Annotated[int, Field(ge=1, le=MOST_K, description="How many to list.")]


class Question(BaseModel):
    model_config = _STRICT


@with_config(_STRICT)
class Happening(TypedDict):
    item: Id
    type: NotRequired[Annotated[str | None, Field(description="One of the model's types of event.")]]
    value: NotRequired[Annotated[float | None, Field(description="A quantity or a rating.")]]
    time: NotRequired[Annotated[str | float | None, Field(description="In ISO 8601, or as seconds since 1970.")]]
    basket: NotRequired[Id | None]


@with_config(_STRICT)
class Event(Happening):
    user: Id
    id: NotRequired[
        Annotated[Id | None, Field(description="An event with an id counts once, however often it is sent.")]
    ]


class Events(Question):
    model_config = ConfigDict(json_schema_extra={"examples": [{"events": [{"user": "ann", "item": "tea"}]}]})

    events: list[Event] = Field(max_length=MOST_EVENTS)


class ItemChange(BaseModel):
    """Every other field is an attribute to set. Null clears one."""

    model_config = ConfigDict(extra="allow", strict=True, allow_inf_nan=False)

    item: Id
    __pydantic_extra__: dict[Annotated[str, Field(min_length=1, max_length=100)], Id | bool | list[Id] | None]


class ItemChanges(Question):
    model_config = ConfigDict(json_schema_extra={"examples": [{"items": [{"item": "tea", "stock": 0}]}]})

    items: list[ItemChange] = Field(max_length=MOST_CHANGES)


History = (
    Annotated[list[Id], Field(max_length=MOST_HISTORY)]
    | Annotated[list[Happening], Field(max_length=MOST_HISTORY)]
    | Annotated[dict[str, float | None], Field(max_length=MOST_HISTORY)]
)
Attributes = Annotated[
    dict[str, Id | bool | list[Id] | None] | None, Field(max_length=32, description=HELP["attributes"])
]


class Range(Question):
    min: Id | None = None
    max: Id | None = None


class Condition(Range):
    """All that is given must hold."""

    equal: Id | bool | list[Id] | None = Field(default=None, alias="=")
    other: Id | bool | list[Id] | Range | None = Field(default=None, alias="not")
    unequal: Id | bool | list[Id] | None = Field(default=None, alias="!=")
    below: Id | None = Field(default=None, alias="<")
    at_most: Id | None = Field(default=None, alias="<=")
    above: Id | None = Field(default=None, alias=">")
    at_least: Id | None = Field(default=None, alias=">=")


Test = Id | bool | list[Id] | Condition
Factor = Annotated[float, Field(gt=0)]


class ItemRules(Question):
    k: K = 10
    allow: list[Id] | None = Field(default=None, description=HELP["allow"])
    deny: list[Id] | None = Field(default=None, description=HELP["deny"])
    where: dict[str, Test | dict[str, Test]] | None = Field(
        default=None,
        max_length=32,
        description='By column of the items table: a value, a list of choices or operators. "not" negates several.',
    )
    max_per: dict[str, Annotated[int, Field(ge=1, le=MOST_K)]] | None = Field(
        default=None, max_length=8, description=HELP["max_per"]
    )
    diversity: float = Field(default=0.0, ge=0, le=1, description=HELP["diversity"])
    fill: bool = Field(default=True, description=HELP["fill"])
    min_score: float | None = Field(default=None, ge=-1e30, le=1e30, description=HELP["min_score"])
    new_items: int = Field(default=0, ge=0, le=MOST_K, description=HELP["new_items"])
    boost: dict[str, Factor | Annotated[dict[str, Factor], Field(max_length=32)]] | None = Field(
        default=None, max_length=MOST_HISTORY, description=HELP["boost"]
    )
    pin: Annotated[list[Id], Field(max_length=100)] | Annotated[dict[str, K], Field(max_length=100)] | None = Field(
        default=None, description=HELP["pin"]
    )
    offset: int = Field(default=0, ge=0, le=MOST_K, description=HELP["offset"])
    fields: list[str] | None = Field(default=None, max_length=32, description="Attributes to give with each item.")

    def columns(self) -> set[str]:
        """Return the keys that may name attributes of the items."""
        where = self.where or {}
        negated = where.get("not")
        tested = where.keys() - {"not"} | (negated.keys() if isinstance(negated, dict) else set())
        return {*tested, *(self.max_per or ()), *(self.fields or ()), *(self.boost or ())}

    def require_room(self, lists: int, is_costly: bool = False) -> None:
        most = MOST_LINES // (20 if self.diversity or is_costly else 1)
        if lists * (self.k + self.offset) > most:
            raise ValueError(f"this batch may list {most:,} items in all; send fewer users, or a smaller k")


class Rules(ItemRules):
    repeats: bool | Literal["only"] | None = Field(default=None, description=HELP["repeats"])
    seen: list[str] | None = Field(default=None, max_length=32, description=HELP["seen"])
    attributes: Attributes = None
    explain: bool = Field(default=False, description="Add each pick's three largest causes.")


class Someone(Question):
    """With neither a user nor a history, it is an anonymous visitor."""

    user: Id | None = Field(default=None, description="A user's id.")
    history: History | None = Field(
        default=None, description="Items, oldest first; events; or values by item. It is added to the user's own."
    )
    attributes: Attributes = None


class Recommend(Rules, Someone):
    model_config = ConfigDict(json_schema_extra={"examples": [{"user": "ann", "k": 5}]})


class Batch(Rules):
    users: list[Id] | None = Field(default=None, max_length=MOST_USERS)
    histories: list[History] | None = Field(
        default=None, max_length=MOST_USERS, description="With users, one for each."
    )

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        counts = {len(each) for each in (self.users, self.histories) if each is not None}
        if len(counts) != 1:
            raise ValueError("pass users, histories, or as many of one as of the other")
        self.require_room(counts.pop(), self.explain)
        return self


class Similar(ItemRules):
    item: Id | None = None
    items: list[Id] | None = Field(default=None, min_length=1, max_length=MOST_USERS, description="A list for each.")
    together: bool = Field(default=False, description="One list for all the items, as for a cart.")
    fill: bool = Field(default=False, description=HELP["fill"])

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if (self.item is None) == (self.items is None):
            raise ValueError("pass item or items")
        self.require_room(len(self.items or [self.item]))
        return self


Vector = Annotated[list[float], Field(min_length=1)]


Query = Annotated[str, Field(max_length=10_000)]


class Nearest(Question):
    """A search of an index. Give one of item, items, vector, vectors, text and texts."""

    item: Id | None = Field(default=None, description="A row of the index.")
    items: list[Id] | None = Field(default=None, min_length=1, max_length=MOST_USERS, description="A list for each.")
    vector: Vector | None = None
    vectors: list[Vector] | None = Field(default=None, min_length=1, max_length=MOST_USERS)
    text: Query | None = None
    texts: list[Query] | None = Field(default=None, min_length=1, max_length=MOST_USERS)
    k: K = 10
    recall: float | None = Field(default=None, gt=0, le=1, description="The index's own by default; 1 is exact.")
    allow: list[Id] | None = Field(default=None, description=HELP["allow"])
    deny: list[Id] | None = Field(default=None, description=HELP["deny"])
    where: dict[str, Test | dict[str, Test]] | None = Field(default=None, max_length=32)
    fields: list[str] | None = Field(default=None, max_length=32, description="Attributes to give with each item.")

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if (
            sum(each is not None for each in (self.item, self.items, self.vector, self.vectors, self.text, self.texts))
            != 1
        ):
            raise ValueError("pass one of item, items, vector, vectors, text and texts")
        if len(self.items or self.vectors or self.texts or ()) * self.k > MOST_LINES:
            raise ValueError(f"this batch may list {MOST_LINES:,} items in all; send fewer, or a smaller k")
        return self


class Explain(Someone):
    item: Id
    top: K | None = Field(default=None, description="Keep this many causes, and add up the others.")
