"""Where a listed item came from."""

from likewise.data.labels import Labels

SOURCES = Labels(["model", "content", "popular", "pinned"])
MODEL, CONTENT, POPULAR, PIN = range(4)
