"""What requests may hold, with their limits, and what answers look like. OpenAPI is made from these."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from likewise.options import HELP

MOST_BYTES = 2 * 10**6
MOST_K = 1000
MOST_USERS = 1000
MOST_HISTORY = 10_000
MOST_LINES = 100_000

Id = str | int | float
K = Annotated[int, Field(ge=1, le=MOST_K, description="How many to list.")]


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Happening(Question):
    item: Id
    type: str | None = Field(default=None, description="One of the model's types of event.")
    value: float | None = Field(default=None, description="A quantity or a rating.")
    time: str | float | None = Field(default=None, description="A date and time, or seconds since 1970.")
    basket: Id | None = None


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


class Filters(Question):
    k: K = 10
    allow: list[Id] | None = Field(default=None, description=HELP["allow"])
    deny: list[Id] | None = Field(default=None, description=HELP["deny"])
    where: dict[str, Id | bool | list[Id] | Condition] | None = Field(
        default=None,
        max_length=32,
        description="By column of the items table: a value, a list of choices or operators.",
    )


class Rules(Filters):
    max_per: dict[str, Annotated[int, Field(ge=1, le=MOST_K)]] | None = Field(
        default=None, max_length=8, description=HELP["max_per"]
    )
    diversity: float = Field(default=0.0, ge=0, le=1, description=HELP["diversity"])
    repeats: bool | Literal["only"] | None = Field(default=None, description=HELP["repeats"])
    seen: list[str] | None = Field(default=None, max_length=32, description=HELP["seen"])
    attributes: Attributes = None
    fill: bool = Field(default=True, description=HELP["fill"])
    min_score: float | None = Field(default=None, ge=-1e30, le=1e30, description=HELP["min_score"])
    new_items: int = Field(default=0, ge=0, le=MOST_K, description=HELP["new_items"])
    explain: bool = Field(default=False, description="Add each pick's three largest causes.")


class Someone(Question):
    user: Id | None = Field(default=None, description="A user's id.")
    history: History | None = Field(
        default=None, description="Items, oldest first; events; or values by item. It is added to the user's own."
    )
    attributes: Attributes = None

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if self.user is None and self.history is None and self.attributes is None:
            raise ValueError("pass user, history or both")
        return self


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
        most = MOST_LINES // (20 if self.diversity or self.explain else 1)
        if counts.pop() * self.k > most:
            raise ValueError(f"this batch may list {most:,} items in all; send fewer users, or a smaller k")
        return self


class Similar(Filters):
    item: Id


class Explain(Someone):
    item: Id
    top: K | None = Field(default=None, description="Keep this many causes, and add up the others.")


class Item(BaseModel):
    item: Id
    title: str | None = Field(default=None, description="Only where the model has an items table.")


class Reason(BaseModel):
    because: Id = Field(
        description='An item, a neighbor, "popularity", "similar people", "re-ranking" or "everything else".'
    )
    name: str = Field(description="The same in words.")
    contribution: float


class Listed(Item):
    score: float
    rank: int
    source: Literal["model", "content", "popular"] | None = None
    reasons: list[Reason] | None = None


class Items(BaseModel):
    items: list[Item]


class Ranked(BaseModel):
    items: list[Listed]
    unknown: list[Id] | None = Field(default=None, description="Items of the request that the model has never met.")


class Results(BaseModel):
    results: list[Ranked] = Field(description="In the order asked.")


class Reasons(BaseModel):
    reasons: list[Reason] = Field(description="Largest first. They add up to the score.")


class Health(BaseModel):
    status: Literal["ok"]


class About(BaseModel):
    model: str
    task: Literal["discover", "next", "again"]
    users: int
    items: int
    loaded: str = Field(description="When this model was loaded, in UTC.")


class Problem(BaseModel):
    detail: str
