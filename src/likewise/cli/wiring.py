"""Typer knows neither groups of flags nor flags that depend on another, so each command's signature is expanded."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Annotated

import likewise as lw
from likewise.checks import one_of
from likewise.cli.flags import Choice, Group, flag
from likewise.kinds import BUILT_IN, model_class

type ModelClass = type[lw.Model | lw.RatingPredictor]

_KEYWORD = inspect.Parameter.KEYWORD_ONLY


def named_model(arguments: Sequence[str]) -> ModelClass | None:
    """Return the class that --model names, if any. It is needed before parsing, since its parameters become flags."""
    words = []
    for argument in arguments:
        words += argument.split("=", 1) if argument.startswith("--model=") else [argument]
    if "--model" not in words[:-1]:
        return None
    name = words[words.index("--model") + 1].lower().replace("-", "").replace("_", "")
    one_of("model", name, ["auto", *BUILT_IN])
    return None if name == "auto" else model_class(name)


def with_only_repeats(arguments: Sequence[str]) -> list[str]:
    """Return the arguments with one word for "--repeats only". Typer has no flag that may go without its value."""
    words: list[str] = []
    for argument in arguments:
        if argument == "only" and words[-1:] == ["--repeats"]:
            argument = f"{words.pop()}=only"
        words.append("--only-repeats" if argument == "--repeats=only" else argument)
    return words


def _model_flags(model: ModelClass) -> list[inspect.Parameter]:
    flags = []
    for name, spec in model.specs().items():
        if spec.kind is not list:
            text = f"{spec.help} Default: {str(getattr(model, name)).lower()}."
            annotation = Annotated[str | None, flag(text, panel=model.__name__, metavar="VALUE")]
            flags.append(inspect.Parameter(name, _KEYWORD, default=None, annotation=annotation))
    return flags


def expanded(command: Callable[..., None], model: ModelClass | None) -> Callable[..., None]:
    """Return the command as Typer should see it: each group as its flags, and a `Choice` with the model's too."""
    groups: dict[str, type[Group]] = {}
    flags = []
    for name, each in inspect.signature(command).parameters.items():
        if isinstance(each.annotation, type) and issubclass(each.annotation, Group):
            groups[name] = each.annotation
        else:
            flags.append(each.replace(kind=_KEYWORD))
    for group in groups.values():
        flags += [inspect.Parameter(each.name, _KEYWORD, default=None, annotation=each.type) for each in group.flags()]
    model_flags = _model_flags(model) if model and Choice in groups.values() else []

    @functools.wraps(command)
    def run(**given: object) -> None:
        texts = {each.name: given.pop(each.name) for each in model_flags}
        for name, group in groups.items():
            given[name] = built = group(**{each.name: given.pop(each.name) for each in group.flags()})
            if model and isinstance(built, Choice):
                built.estimator = _configured(model, texts)
        command(**given)

    run.__signature__ = inspect.Signature([*flags, *model_flags])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in [*flags, *model_flags]}
    return run


def _configured(model: ModelClass, texts: dict[str, object]) -> object:
    specs = model.specs()
    return model().clone(
        **{name: specs[name].parsed(name, str(text)) for name, text in texts.items() if text is not None}
    )
