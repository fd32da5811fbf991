"""The states in test/fixtures, as a release wrote them. Entries are added there, never changed."""
import json
from dataclasses import dataclass

from harness import CHECKOUT


@dataclass
class Frozen:
    """`binary` and `text` are what `aggregate` gave over the rows i = 1 to 3. Row 4 is fresh."""

    release: str
    type: str
    aggregate: str
    binary: str
    text: str

    def over(self, rows):
        return f"(SELECT {self.aggregate} FROM generate_series({rows}) AS i)"


FROZEN = [Frozen(**entry)
          for entry in json.loads((CHECKOUT / "test/fixtures/states.json").read_text())]
TYPES = sorted({state.type for state in FROZEN})
