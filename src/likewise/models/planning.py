"""What a family of models may ask of `likewise.fit` while it searches for its own best member."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

TENTHS = [step / 10 for step in range(11)]
LEAST_LISTING = 1e10  # nanoseconds that a quick fit's model may take to list for everyone
LISTING_PER_ENTRY = 300  # the same on a long log, where it is a little more than reading takes


class Budget(NamedTuple):
    """The size of the problem, and what may be spent on it."""

    n_users: int
    n_items: int
    nnz: int
    memory: int  # in bytes
    is_thorough: bool
    seed: int
    leaves_rank: bool = False  # whether a blend will choose among the ranks, so that only small ones need trials

    @property
    def shorter_side(self) -> int:
        return min(self.n_users, self.n_items)

    def can_list(self, nanoseconds: float) -> bool:
        """Return whether a model is worth trying if everyone's lists would take about this long on two cores."""
        return nanoseconds <= max(LEAST_LISTING, LISTING_PER_ENTRY * self.nnz) * (25 if self.is_thorough else 1)

    def can_list_factors(self, rank: int) -> bool:
        """Return `can_list` for a model that scores every item by factors."""
        return self.can_list(self.n_users * self.n_items * (0.1 + rank / 220))


class Search(Protocol):
    @property
    def budget(self) -> Budget: ...

    def improve[M](self, model: M, /, **grids: Sequence[object]) -> M:
        """Return the best model that one round of coordinate search along these grids reaches."""

    def refine[M](self, model: M, /, **grids: Sequence[object]) -> M:
        """Return what `improve` reaches in as many rounds as the effort allows."""

    def weighted[M](self, model: M, /, **grids: Sequence[object]) -> M:
        """Return the model with the best `weighting` and `half_life`.

        The first family to ask searches for them, after its own grids. The others take what it found.
        """
