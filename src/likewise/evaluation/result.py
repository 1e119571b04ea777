"""What `evaluate` returns."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
lazy import pandas as pd

from likewise.aliases import Array
from likewise.data.labels import Labels
from likewise.evaluation.metrics import ACCURACY, FEWEST_USERS

type UserMetrics = dict[str, Array]
"""Each metric for each user, with NaN for a user who does not count."""


@dataclass(eq=False, repr=False)
class Evaluation(Mapping[str, float]):
    """A mapping from each metric's name to its value, with `intervals`, `slices` and `per_user` behind it.

    Attributes
    ----------
    intervals : dict
        The 95% confidence interval of each mean over users.
    k : int or None
        The length of the lists; None for ratings.
    """

    figures: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    k: int | None = None
    users: Labels | None = None
    user_metrics: UserMetrics = field(default_factory=dict)
    make_slices: Callable[[], Iterable[tuple[str, UserMetrics]]] = tuple

    def __getitem__(self, name: str) -> float:
        return self.figures[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.figures)

    def __len__(self) -> int:
        return len(self.figures)

    @property
    def per_user(self) -> pd.DataFrame:
        """A DataFrame of each user's accuracy."""
        index = None if self.users is None else pd.Index(self.users.tolist(), name="user")
        return pd.DataFrame(self.user_metrics, index)

    @cached_property
    def slices(self) -> pd.DataFrame:
        """A DataFrame of accuracy by the length of users' histories and by the popularity of the relevant items."""
        lines = []
        for name, metrics in self.make_slices():
            counts = ~np.isnan(metrics["recall"])
            if counts.any():
                lines.append([name, int(counts.sum()), *(metrics[metric][counts].mean() for metric in ACCURACY)])
        return pd.DataFrame(lines, columns=["slice", "users", *ACCURACY]).set_index("slice")

    def to_pandas(self) -> pd.DataFrame:
        """Return a DataFrame with a line for each figure: metric, value, low, high."""
        lines = [(name, value, *self.intervals.get(name, (np.nan, np.nan))) for name, value in self.items()]
        return pd.DataFrame(lines, columns=["metric", "value", "low", "high"])

    def __repr__(self) -> str:
        lines = [f"Evaluation at k={self.k}" if self.k else "Evaluation of ratings"]
        for name, value in self.items():
            span = "  ({:.4f} to {:.4f})".format(*self.intervals[name]) if name in self.intervals else ""
            lines.append(f"{name:24}{value:>9,}" if isinstance(value, int) else f"{name:24}{value:9.4f}{span}")
        if self.users is not None and len(self.users) < FEWEST_USERS:
            lines.append("That is too few users to judge by.")
        return "\n".join(lines)
