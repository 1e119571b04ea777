"""The library's arguments as flags."""

import re
import shlex
from collections.abc import Mapping

from likewise.errors import Option, Placeholder

_OTHER_NAMES = {"out": "--output", "client": "--cluster", "k": "-k"}


def as_flag(option: Option) -> str:
    """Return an argument as it can be pasted into a shell: layout="lists" is --layout lists."""
    flag = _OTHER_NAMES.get(option.name, "--" + option.name.replace("_", "-"))
    match option.value:
        case _ if option.bare or option.value is ...:
            return flag
        case True:
            return flag
        case False:
            return f"{flag} none" if option.name.endswith("_col") else f"--no-{flag[2:]}"
        case int() if option.name == "header":
            return f"--header-lines {option.value}"
        case None:
            return f"{flag} none"
        case Placeholder():
            return " ".join([flag, *re.findall(r"\w+", option.value.upper())])
        case tuple():
            return " ".join([flag, *map(str, option.value)])
        case list():
            return f"{flag} {shlex.quote(','.join(map(str, option.value)))}"
        case Mapping():
            return f"{flag} {shlex.quote(','.join(f'{key}={value}' for key, value in option.value.items()))}"
    return f"{flag} {shlex.quote(str(option.value))}"
