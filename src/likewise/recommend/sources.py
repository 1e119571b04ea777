"""Where a listed item came from."""

from likewise.data.labels import Labels

SOURCES = Labels(["model", "content", "popular"])
MODEL, CONTENT, POPULAR = range(3)
