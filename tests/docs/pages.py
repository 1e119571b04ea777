"""Run a page's examples, and put what they print where the page shows output."""

import doctest
import io
import math
import os
import re
import shlex
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from likewise import cli
from likewise.cli import output

BLOCK = re.compile(r"```(\w+)\n(.*?)```", re.DOTALL)
NUMBER = re.compile(r"(-?\d+\.\d+(?:e-?\d+)?)")
PATIENCE = 20  # seconds for a server to start, or to switch models


def agree(shown, printed):
    """Return whether two outputs differ only in spacing, in a model's version, or in the last digits of fractions."""
    a, b = (NUMBER.split(re.sub(r'─+|(?<="model_version":")\w+', "", text)) for text in (shown, printed))
    if ["".join(part.split()) for part in a[::2]] != ["".join(part.split()) for part in b[::2]]:
        return False
    slacks = (1.01 * 0.1 ** len(number.partition(".")[2]) for number in a[1::2])
    pairs = zip(a[1::2], b[1::2], slacks, strict=True)
    return all(math.isclose(float(x), float(y), rel_tol=2e-3, abs_tol=slack) for x, y, slack in pairs)


def _tidy(text):
    return "".join(f"{line.rstrip()}\n" for line in text.splitlines() if line.strip())


def _in_terminal(line):
    """Return what a likewise command shows on a terminal."""
    screen = io.StringIO()
    terminal = SimpleNamespace(stdout=SimpleNamespace(isatty=lambda: True), stderr=screen)
    with (
        mock.patch.object(output, "sys", terminal),
        mock.patch.dict(os.environ, COLUMNS="110"),
        redirect_stdout(screen),
    ):
        try:
            cli.main(shlex.split(line, comments=True)[1:])
        except SystemExit as stop:
            assert not stop.code, (line, screen.getvalue())
    return screen.getvalue()


class Reader:
    """Someone who types a page's examples in order."""

    def __init__(self, stack):
        self.stack = stack
        self.names = {"__name__": "__main__"}
        self.environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = str(probe.getsockname()[1])

    def python(self, code):
        if not re.search("client=|device=", code):  # those have tests of their own
            exec(code, self.names)
        return code

    def pycon(self, code):
        lines = []
        for example in doctest.DocTestParser().get_examples(code):
            with redirect_stdout(io.StringIO()) as printed:
                exec(compile(example.source, "<page>", "single"), self.names)
            lines += [">>> " + example.source.rstrip().replace("\n", "\n... ") + "\n", _tidy(printed.getvalue())]
        return "".join(lines)

    def console(self, code):
        steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE)
        return "".join(f"$ {line}\n{_tidy(self._typed(line, shown))}" for line, shown in steps)

    def _typed(self, line, shown):
        line = re.sub(r"\b8000\b", self.port, line)
        if line.endswith("&"):
            server = subprocess.Popen(shlex.split(line[:-1]), env=self.environment)
            self.stack.callback(self.stack.enter_context(server).terminate)
            return ""
        if line.startswith("likewise") and "&&" not in line:
            return _in_terminal(line)
        deadline = time.monotonic() + PATIENCE * bool(re.search("/recommend|/similar", line))
        while True:
            done = subprocess.run(line, shell=True, env=self.environment, capture_output=True, text=True, check=False)
            printed = done.stdout + done.stderr
            if (printed and agree(shown, printed)) or time.monotonic() > deadline or (not shown and done.stdout):
                return printed
            time.sleep(0.2)


def followed(page):
    """Return each block that a page shows, beside what running it gives. Blocks of `sh` are for the reader alone."""
    with ExitStack() as stack:
        reader = Reader(stack)
        blocks = BLOCK.findall(page.read_text())
        return [(code, getattr(reader, language, str)(code)) for language, code in blocks]


def rewrite(page, blocks):
    """Put the new form of each block that has changed in its page."""
    new = iter(shown if agree(shown, printed) else printed for shown, printed in blocks)
    page.write_text(BLOCK.sub(lambda block: f"```{block[1]}\n{next(new)}```", page.read_text()))
