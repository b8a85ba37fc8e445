"""tests/musl.py BUILD: compiles the product against musl's headers, with that build's flags."""
import json
import os
import platform
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SYSTEM = f"/usr/include/{platform.machine()}-linux"
COMPILER = subprocess.check_output(["gcc", "-print-file-name=include"], text=True).strip()
# The other libraries' headers lie among glibc's, so those folders come last.
FLAGS = ["-fsyntax-only", "-nostdinc", "-isystem", f"{SYSTEM}-musl", "-isystem", COMPILER,
         "-idirafter", "/usr/include", "-idirafter", f"{SYSTEM}-gnu"]


def compiles(entry):
    words = [word for word in shlex.split(entry["command"]) if not word.endswith(f"{SYSTEM}-gnu")]
    return subprocess.run([*words[:words.index("-MD")], *FLAGS, entry["file"]],
                          cwd=entry["directory"]).returncode == 0


if __name__ == "__main__":
    entries = json.loads((Path(sys.argv[1]) / "compile_commands.json").read_text())
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(compiles, [entry for entry in entries
                                           if not entry["file"].startswith("../tests/")]))
    sys.exit(not (results and all(results)))
