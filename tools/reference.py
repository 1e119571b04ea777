"""python -m tools.reference: write the reference from the docstrings and flags. A test keeps it current."""

import inspect
import re
import textwrap
from annotationlib import Format
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import typer

import likewise as lw
from likewise import authoring, kinds, options, writing
from likewise.cli.app import build

FUNCTIONS = (
    "read read_all read_like read_items read_users read_item_list read_table split similarity similarity_batches "
    "neighbors neighbor_batches overlap pvalues match duplicates correlate svd fit tune compare validate evaluate "
    "against_baseline load is_model_file usable_cores create_app"
)
MEMBERS = {
    "Model": "fit recommend recommend_batches explain explained reasons similar_items similar_users best_users "
    "find_items search_items titled names_of liked_items histories update "
    "update_items forget refit with_items clone save load users items "
    "catalog schema task version popularity parameters summary leaderboard",
    "Live": "current add update_items forget checked store has_forgotten close",
    "RatingPredictor": "predict",
    "Index": "neighbors similarity add remove save ids attributes summary",
    "Relation": "summary matrix T normalize likings by_basket to_events to_wide to_edges write",
    "Ranking": "to_pandas to_sparse column write",
    "LowRank": "scores loadings explained transform error rho approximate truncate curve",
    "Evaluation": "slices per_user to_pandas",
}
CLASSES = "Batch Schema Labels Catalog AttributeTable BaselineComparison"
RESOURCES = ("threads", "memory", "progress", "device", "client")
START = """# Reference

## Resources

Where a call ends in a list of resources, or in `**resources` or `**options`, it takes these keywords.

| Keyword | Meaning |
|---|---|
| `threads` | The cores to use; all by default. On a cluster, one for each task |
| `memory` | Working memory, such as `"2GB"`: by default 512 MB for a search, 2 GB for `EASE` and 4 GB for `fit` |
| `progress` | `True`, `False`, or a function of the share done. By default a terminal gets a bar after a moment |
| `device` | `"cuda"` for a [GPU](scale.md#a-gpu) |
| `client` | A [Dask](scale.md#a-cluster) client, or a scheduler's address |

Bad input raises `lw.LikewiseError`, a `ValueError`. A database that fails raises `lw.DatabaseError`, a kind of it.
Notices are `lw.LikewiseWarning`, and one about ids that a model
does not know is `lw.UnknownItemsWarning`. Pictures are in [`lw.plots`](evaluation.md#pictures)."""


def call(name, function):
    declared = inspect.signature(function, annotation_format=Format.STRING).parameters.values()
    parts = [each.replace(annotation=each.empty) for each in declared]
    own = inspect.Signature([each for each in parts if each.name not in ("self", *RESOURCES)])
    resources = ", ".join(each.name for each in parts if each.name in RESOURCES)
    return f"`{name}{own}`" + (f"; {resources}" if resources else "")


def entries(body):
    """Return the (term, meaning) pairs of a section of a NumPy-style docstring."""
    found = [entry.partition("\n") for entry in re.split(r"\n(?=\S)", body.strip())]
    return [(term, " ".join(meaning.split())) for term, _, meaning in found]


def markdown(docstring):
    opening, *rest = re.split(r"(?m)^(\w+)\n-{3,}\n", docstring)
    yield opening.strip()
    for heading, body in zip(rest[::2], rest[1::2], strict=True):
        if heading in ("Parameters", "Attributes"):
            yield "\n".join(f"- `{term}`: {meaning}" for term, meaning in entries(body))
        elif heading == "Returns":
            yield " ".join(f"Returns `{term}`. {meaning}".strip() for term, meaning in entries(body))
        elif heading == "Examples":
            yield f"```text\n{body.strip()}\n```"
        else:
            yield body.strip()


def described(name, thing, has_call=True):
    signature = [textwrap.fill(call(name, thing), 120)] if has_call else []
    return "\n\n".join([f"### {name}", *signature, *markdown(inspect.getdoc(thing))])


def table(names, lines):
    return "\n".join("| " + " | ".join(line) + " |" for line in [names, ["---"] * len(names), *lines])


def parameters(kind, names):
    specs = kind.specs()
    return table(
        ["Parameter", "Default", "Meaning"],
        [[f"`{name}`", f"`{getattr(kind, name)!r}`", specs[name].help] for name in names],
    )


def models():
    yield "Every recommender also takes these, as keywords."
    yield parameters(lw.Model, lw.Model.specs())
    for kind in map(kinds.model_class, kinds.BUILT_IN):
        yield described(kind.__name__, kind, has_call=False)
        if own := [name for name in kind.specs() if name not in lw.Model.specs()]:
            yield parameters(kind, own)


def classes():
    yield described("Index", lw.Index)
    yield described("NeighborsTransformer", lw.NeighborsTransformer)
    for owner, names in MEMBERS.items():
        for name in names.split():
            member = getattr(getattr(lw, owner), name)
            yield described(f"{owner}.{name}", member, callable(member))
    yield from (described(name, getattr(lw, name), has_call=False) for name in CLASSES.split())


def extending():
    yield "For [a model of your own](architecture.md#adding-a-model), or an interface like the command line."
    yield described("authoring.Training", authoring.Training, has_call=False)
    yield described("authoring.parameter", authoring.parameter)
    yield described("authoring.item_weights", authoring.item_weights)
    yield described("kinds.model_class", kinds.model_class)
    for name in writing.__all__:
        if inspect.isfunction(getattr(writing, name)):
            yield described(f"writing.{name}", getattr(writing, name))


class Flag(NamedTuple):
    spelling: str
    help: str
    panel: str | None


def _flag(parameter):
    words = parameter.opts + parameter.secondary_opts if parameter.opts[0].startswith("-") else [parameter.metavar]
    return Flag(", ".join(f"`{word}`" for word in words), parameter.help, parameter.rich_help_panel)


def commands():
    found = typer.main.get_command(build([])).commands
    flags = {name: [_flag(each) for each in command.params if not each.hidden] for name, command in found.items()}
    users = Counter(line for lines in flags.values() for line in lines)
    shared = defaultdict(dict)
    for name, command in found.items():
        words = " ".join(line.spelling.strip("`") for line in flags[name] if not line.spelling.startswith("`-"))
        yield f"### likewise {name}\n\n`likewise {name} {words}`\n\n{command.help}"
        own = [line for line in flags[name] if not line.panel or users[line] == 1]
        yield table(["Argument", "Meaning"], [line[:2] for line in own])
        for line in (line for line in flags[name] if line not in own):
            shared[line.panel][line] = None
        if panels := dict.fromkeys(line.panel for line in flags[name] if line not in own):
            yield "It also takes flags of " + ", ".join(f"[{each}](#flags-{each.lower()})" for each in panels) + "."
    for panel, lines in shared.items():
        yield f"### Flags: {panel}\n\n" + table(["Flag", "Meaning"], [line[:2] for line in lines])


def sections():
    yield from (START, "## Rules", "`recommend` takes these, and `similar_items` the first three.")
    rules = [[f"`{name}`", meaning] for name, meaning in options.HELP.items() if name not in RESOURCES]
    yield table(["Keyword", "Meaning"], rules)
    yield "## Functions"
    yield from (described(name, getattr(lw, name)) for name in FUNCTIONS.split())
    yield from ("## Models", *models())
    yield from ("## Classes", *classes())
    yield "## Pictures"
    yield from (described(f"plots.{name}", getattr(lw.plots, name)) for name in lw.plots.__all__)
    yield from ("## Extending", *extending())
    yield from ("## Commands", *commands())


def page():
    return "\n\n".join(sections()) + "\n"


if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs/reference.md").write_text(page())
