"""What answers look like, for OpenAPI."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from likewise.server.schemas import Id


class Item(BaseModel):
    item: Id
    title: str | None = Field(default=None, description="Only where the model has an items table.")


class Reason(BaseModel):
    because: Id = Field(description='An item, a neighbor, or another cause such as "popularity" or "everything else".')
    name: str = Field(description="The same in words.")
    contribution: float


class Listed(Item):
    score: float
    rank: int
    source: Literal["model", "content", "popular", "pinned"] | None = None
    reasons: list[Reason] | None = None
    attributes: dict[str, Any] | None = Field(default=None, description="Those that `fields` asked for.")


class Items(BaseModel):
    items: list[Item]


class Likings(Items):
    total: int


class Ranked(BaseModel):
    items: list[Listed]
    model_version: str
    unknown: list[Id] | None = Field(default=None, description="Items of the request that the model has never met.")


class Results(BaseModel):
    results: list[Ranked] = Field(description="In the order asked.")


class Reasons(BaseModel):
    reasons: list[Reason] = Field(description="Largest first. They add up to the score.")


class Stored(BaseModel):
    stored: int
    duplicates: int = Field(description="Events whose id had been stored before.")


class Changed(BaseModel):
    changed: int


class Forgotten(BaseModel):
    forgotten: str


class Health(BaseModel):
    status: Literal["ok"]
    events: Literal["ok", "away"] | None = Field(default=None, description="The database's state, if there is one.")


class About(BaseModel):
    model: str
    version: str
    task: Literal["discover", "next", "again"]
    users: int
    items: int
    attributes: dict[str, list[str] | None] = Field(
        description="Each one's commonest values; null for numbers or times."
    )
    written: str = Field(description="When the model's file was written, in UTC.")
    loaded: str = Field(description="When this model was loaded, in UTC.")


class Problem(BaseModel):
    detail: str
