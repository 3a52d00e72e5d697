"""Writing an experiment's tables and figures."""

import argparse
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure


class Output:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def table(self, name: str, rows: Sequence[Mapping[str, Any]]) -> None:
        def line(cells: Any) -> str:
            texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
            return f"| {' | '.join(texts)} |\n"

        text = (
            line(rows[0]) + line(["---"] * len(rows[0])) + "".join(line(r.values()) for r in rows)
        )
        (self._folder / f"{name}.md").write_text(text)
        print(text, flush=True)

    def figure(self, name: str, figure: Figure) -> None:
        figure.savefig(self._folder / f"{name}.png", dpi=130)


def panels(rows: int, columns: int) -> tuple[Figure, Any]:
    figure = Figure((4 * columns, 3 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def run_parts(description: str | None, parts: Mapping[str, Callable[[Output, Any], None]]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("output", type=Path, help="a folder for the tables and figures")
    parser.add_argument(
        "--logs", type=Path, nargs="*", default=[], help="real logs: folders or files"
    )
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--small", action="store_true", help="a quick version")
    options = parser.parse_args()
    for name in options.parts:
        parts[name](Output(options.output), options)
