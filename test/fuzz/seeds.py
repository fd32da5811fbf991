"""Usage: seeds.py DIRECTORY. Writes the frozen states there, as first inputs for the fuzzers."""
import itertools
import json
import sys
from pathlib import Path

states = json.loads((Path(__file__).parents[1] / "fixtures/states.json").read_text())
seeds = {
    "binary": [bytes.fromhex(a["binary"] + b["binary"])
               for a, b in itertools.product(states, states) if a["type"] == b["type"]],
    "text": [bytes.fromhex(state["binary"])[1:2] + state["text"].encode() for state in states],
}
for form, inputs in seeds.items():
    directory = Path(sys.argv[1], form)
    directory.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(inputs):
        (directory / f"frozen-{number}").write_bytes(seed)
