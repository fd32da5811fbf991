"""Checks that each folder of src includes only those below it, and leaves versions to src/pg."""
import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = ["core", "pg", "states", "plan", "index", "exec", "planner", "check"]
SERVER_HEADER = re.compile(r'^#include "[\w/]+\.h"', re.MULTILINE)


def faults(source: Path, file: Path) -> Iterator[str]:
    folder = file.relative_to(source).parts[0]
    text = file.read_text()
    if folder != "pg" and re.search(r"\bPG_(VERSION|MAJORVERSION)_NUM\b", text):
        yield "checks the server's version, which is for src/pg"
    if file.parent == source:
        return
    if folder not in LAYERS:
        yield f"is in none of the folders {', '.join(LAYERS)}"
        return
    if folder == "core" and SERVER_HEADER.search(text):
        yield "includes a server header"
    allowed = LAYERS[:LAYERS.index(folder) + 1]
    for header in re.findall(r'^#include "(.+\.hpp)"', text, re.MULTILINE):
        if header.split("/")[0] not in allowed or ".." in header:
            yield f"includes {header}, but may include only from {', '.join(allowed)}"


def main() -> None:
    source = Path(sys.argv[1])
    found = [f"{file} {fault}" for file in sorted(source.rglob("*.[ch]pp"))
             for fault in faults(source, file)]
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main()
