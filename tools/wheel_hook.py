"""Hatchling's hook, which puts compiled kernels in a wheel. An editable install compiles them as they are used."""

import os
import platform
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LEVELS = {"x86_64": ("avx512-vnni", "avx2", "avx-vnni"), "arm64": ("neon-dot",)}
SYNONYMS = {"amd64": "x86_64", "aarch64": "arm64"}


class CompiledKernels(BuildHookInterface):
    def initialize(self, version, build_data):
        machine = platform.machine().lower()
        levels = LEVELS.get(SYNONYMS.get(machine, machine), ())
        if version == "editable" or not levels:
            return
        self.folder = tempfile.TemporaryDirectory()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        environment["PYTHONPATH"] = os.pathsep.join(["src", os.environ.get("PYTHONPATH", "")])

        def compile_part(part):
            command = [sys.executable, "-B", "-m", "tools.precompile", *part, self.folder.name]
            subprocess.run(command, cwd=self.root, env=environment, check=True)

        # The dense kernels share their helpers, which a process compiles once.
        parts = [(level, package) for package in ("dense", "other") for level in levels]
        with ThreadPoolExecutor(os.process_cpu_count()) as pool:
            list(pool.map(compile_part, parts))
        build_data["force_include"][self.folder.name] = "likewise/kernels/compiled"
