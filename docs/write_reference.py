"""python docs/write_reference.py: write the reference from the docstrings and flags. A test keeps it current."""

import inspect
import re
import textwrap
from pathlib import Path

import typer
from likewise.models.registry import MODELS

import likewise as lw
from likewise.cli.commands import build

FUNCTIONS = "read split similarity neighbors overlap pvalues svd fit tune compare evaluate load"
MEMBERS = {
    "Model": "fit recommend explain similar_items similar_users best_users find_items titled names_of update "
    "with_items save summary leaderboard",
    "RatingPredictor": "predict",
    "Index": "neighbors similarity",
    "Relation": "summary matrix T normalize likings to_wide to_edges write",
    "Ranking": "to_pandas to_sparse write",
    "LowRank": "error rho approximate truncate curve",
    "Evaluation": "slices per_user to_pandas",
}
RESOURCES = ("threads", "memory", "progress", "device", "client")
START = """# Reference

## Resources

Where a call ends in a list of resources, they are keywords.

| Keyword | Meaning |
|---|---|
| `threads` | The cores to use; all by default. On a cluster, one for each task |
| `memory` | Working memory, such as `"2GB"`: by default 512 MB for a search, 2 GB for `EASE` and 4 GB for `fit` |
| `progress` | `True`, `False`, or a function of the share done. By default a terminal gets a bar after a moment |
| `device` | `"cuda"` for a [GPU](scale.md#a-gpu) |
| `client` | A [Dask](scale.md#a-cluster) client, or a scheduler's address |

Bad input raises `lw.LikewiseError`, a `ValueError`, and notices are `lw.LikewiseWarning`. Pictures are in
[`lw.plots`](evaluation.md#pictures)."""


def call(name, function):
    parts = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
    own = inspect.Signature([each for each in parts if each.name not in ("self", *RESOURCES)])
    resources = ", ".join(each.name for each in parts if each.name in RESOURCES)
    return f"`{name}{own}`" + (f"; {resources}" if resources else "")


def described(name, thing, has_call=True):
    text = re.sub(r"\n {8}", " ", inspect.getdoc(thing).replace("Args:\n", ""))
    text = re.sub(r"(?m)^ {4}([\w, ]+):", r"- `\1`:", text)
    return f"#### {name}\n\n" + (f"{textwrap.fill(call(name, thing), 120)}\n\n" if has_call else "") + text


def table(names, lines):
    return "\n".join("| " + " | ".join(line) + " |" for line in [names, ["---"] * len(names), *lines])


def parameters(kind, names):
    specs = kind.specs()
    return table(
        ["Parameter", "Default", "Meaning"],
        [[f"`{name}`", f"`{getattr(kind, name)!r}`", specs[name].help] for name in names],
    )


def commands():
    found = typer.main.get_command(build([])).commands
    flags = {}
    for name, command in found.items():
        for each in command.params:
            flags.setdefault(
                (", ".join(f"`{word}`" for word in each.opts + each.secondary_opts), each.help), []
            ).append(name)
    yield table(["Command", "Does"], [[f"`likewise {name}`", command.help] for name, command in found.items()])
    for users in dict.fromkeys(map(tuple, flags.values())):
        lines = [list(flag) for flag, own in flags.items() if tuple(own) == users and flag[0].startswith("`-")]
        if lines:
            yield "#### " + ", ".join(users) + "\n\n" + table(["Flag", "Meaning"], lines)


def sections():
    yield from (START, "## Functions")
    yield from (described(name, getattr(lw, name)) for name in FUNCTIONS.split())
    yield from ("## Models", "Every recommender also takes these, as keywords.", parameters(lw.Model, lw.Model.specs()))
    for kind in MODELS.values():
        yield described(kind.__name__, kind, has_call=False)
        if own := [name for name in kind.specs() if name not in lw.Model.specs()]:
            yield parameters(kind, own)
    yield from ("## Classes", described("Index", lw.Index), described("NeighborsTransformer", lw.NeighborsTransformer))
    for owner, names in MEMBERS.items():
        for name in names.split():
            member = inspect.getattr_static(getattr(lw, owner), name)
            yield described(f"{owner}.{name}", member, inspect.isfunction(member))
    yield from ("## Commands", *commands())


def page():
    return "\n\n".join(sections()) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(page())
