"""Keeping users' text from running as a formula when a CSV file is opened in a spreadsheet."""

import re

_RISKY = re.compile(r"'*[=+\-@\t\r]")


def as_text(cell: str) -> str:
    return f"'{cell}" if _RISKY.match(cell) else cell
