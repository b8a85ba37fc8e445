"""The check of includes finds what it is for."""
import subprocess
import sys

import pytest

from stack.process import ROOT


@pytest.mark.parametrize("files, problem", [
    ({"base/a.c": "engine/engine.h"}, "which lies above it"),
    ({"base/a.c": "base/b.h", "base/a.h": "stdio.h", "base/b.h": "base/a.h"}, "a circle"),
    ({"engine/query/a.c": "schema/pages/keys.h"}, "not for its folder"),
    ({"engine/new/a.c": "stdio.h"}, "has no place"),
    ({f"base/{number}.c": "stdio.h" for number in range(17)}, "17 C files"),
])
def test_a_wrong_layout_fails(tmp_path, files, problem):
    for name, header in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f'#include "{header}"\n')
    result = subprocess.run([sys.executable, ROOT / "tests/layers.py", tmp_path],
                            capture_output=True, text=True)
    assert result.returncode == 1 and problem in result.stderr
