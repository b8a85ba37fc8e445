"""embed.py OUTPUT URL=FILE...: writes the files as the C table of engine/serve/http/assets.h."""
import hashlib
import sys
from pathlib import Path

CONTENT_TYPES = {".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8",
                 ".css": "text/css; charset=utf-8", ".json": "application/json",
                 ".svg": "image/svg+xml", ".txt": "text/plain; charset=utf-8"}


def main(output: str, *pairs: str) -> None:
    lines = ['#include "engine/serve/http/assets.h"']
    table = []
    for number, pair in enumerate(pairs):
        url, path = pair.split("=", 1)
        data = Path(path).read_bytes()
        lines.append(f"static const unsigned char BYTES_{number}[] =")
        lines += ['"' + "".join(f"\\{byte:o}" for byte in data[at:at + 1000]) + '"'
                  for at in range(0, len(data), 1000)]
        lines.append(";")
        table.append(f'{{"{url}", "{CONTENT_TYPES[Path(url).suffix]}", '
                     f'"\\"{hashlib.sha256(data).hexdigest()[:16]}\\"", '
                     f"BYTES_{number}, {len(data)}}},")
    lines += ["const struct asset ASSETS[] = {", *table, "{0}};", ""]
    Path(output).write_text("\n".join(lines))


main(*sys.argv[1:])
