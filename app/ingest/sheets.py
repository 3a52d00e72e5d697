"""A delimited text file as a header and numbered rows."""

import csv
import itertools
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from app.errors import InvalidError

_SEPARATORS = ",;\t|"
_TITLE_LINES = 50


@dataclass
class Sheet:
    name: str
    header: list[str]  # trimmed and lower-cased
    rows: Iterator[tuple[int, list[str]]]  # (line, trimmed cells), one cell per column

    def refuse(self, line: int, cause: object) -> InvalidError:
        return InvalidError(f"{self.name}, line {line}: {cause}")

    def column(self, name: str) -> Callable[[list[str]], str]:
        """Picks this column's cell from a row, or "" if the file has no such column."""
        if name not in self.header:
            return lambda _cells: ""
        if self.header.count(name) > 1:
            raise InvalidError(f"{self.name}: more than one column is called {name!r}")
        place = self.header.index(name)
        return lambda cells: cells[place]


@contextmanager
def open_sheet(path: Path, required: Collection[str]) -> Iterator[Sheet]:
    """The header is the first line that has the required columns, under any usual separator."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            top = list(itertools.islice(file, _TITLE_LINES))
            for skipped, line in enumerate(top, 1):
                headers = {mark: next(csv.reader([line], delimiter=mark)) for mark in _SEPARATORS}
                mark = max(headers, key=lambda mark: len(headers[mark]))
                header = [cell.strip().lower() for cell in headers[mark]]
                if set(required) <= set(header):
                    lines = itertools.chain(top[skipped:], file)
                    yield Sheet(path.name, header, _rows(path, lines, mark, skipped, len(header)))
                    return
    except OSError as error:
        raise InvalidError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError:
        raise InvalidError(f"{path.name} is not UTF-8 text; save it as CSV UTF-8") from None
    except csv.Error as error:
        raise InvalidError(f"{path.name} is not valid CSV: {error}") from None
    raise InvalidError(f"{path.name} has no header with the columns {', '.join(required)}")


def _rows(
    path: Path, lines: Iterator[str], separator: str, skipped: int, width: int
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    for raw in reader:
        cells, line = [cell.strip() for cell in raw], skipped + reader.line_num
        if any(cells[width:]):
            raise InvalidError(f"{path.name}, line {line}: {len(cells)} cells for {width} columns")
        if any(cells):
            yield line, cells + [""] * (width - len(cells))
