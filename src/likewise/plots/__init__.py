"""Pictures. Each function returns a Matplotlib figure, which a notebook shows and `savefig` writes."""

from likewise.checks import optional_import
lazy from likewise.plots.matrices import approximations, heatmap, spectrum
lazy from likewise.plots.models import accuracy_by_rank, item_map, leaderboard

__all__ = ["accuracy_by_rank", "approximations", "heatmap", "item_map", "leaderboard", "spectrum"]

optional_import("matplotlib", 'pip install ".[plot]"')
