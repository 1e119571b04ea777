"""What is loaded before any work begins."""

import subprocess
import sys


def test_import_and_help_load_nothing_heavy():
    program = (
        "import sys, likewise.cli\ntry: likewise.cli.main(['recommend', "
        "'--help'])\nfinally: print(sorted({'numpy', 'pandas', 'numba'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.endswith(
        "[]\n"
    )
