"""Facts for a person to read."""


class Summary(dict[str, object]):
    """Facts by name. It is a dict that prints as a list."""

    def __repr__(self) -> str:
        width = max(map(len, self), default=0)
        lines = []
        for key, value in self.items():
            shown = f"{value:,}" if type(value) is int else value
            lines.append(f"{key.replace('_', ' '):{width}}  {shown}")
        return "\n".join(lines)
