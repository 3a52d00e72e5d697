"""Cells as thetatrack writes them, and how to read them back exactly."""

import re
from collections.abc import Sequence

import orjson

_RISKY = re.compile(r"'*[=+\-@\s]")


def as_text(cell: str) -> str:
    """Keep text from running as a formula when the file is opened in a spreadsheet."""
    return f"'{cell}" if _RISKY.match(cell) else cell


def from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _RISKY.match(cell) else cell


def joined(labels: Sequence[str]) -> str:
    """Ids joined by semicolons, or as a JSON list where that would not read back the same."""
    if any(";" in label or label != label.strip() or label[0] == "[" for label in labels):
        return orjson.dumps(labels).decode()
    return ";".join(labels)
