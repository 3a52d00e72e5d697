"""What the reader makes of every file in a folder of real exports, with no options."""

import argparse
from pathlib import Path

from app.errors import InvalidError
from app.ingest.answers import read_answers
from app.ingest.options import ReadOptions
from benchmarks.common import header, row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    header("File", "Layout", "Answers", "Right", "Learners", "Items", "Skipped")
    for path in sorted(path for path in folder.glob("*/**/*") if path.is_file()):
        try:
            file = read_answers(path, ReadOptions())
        except InvalidError as error:
            row(path.relative_to(folder), str(error)[:80], *[""] * 5)
            continue
        table, right = file.table, int((file.table["score"][file.table.rows] >= 0.5).sum())
        counts = len(table.rows), right, len(table.learners), len(table.items), file.skipped
        row(path.relative_to(folder), file.layout, *counts)


if __name__ == "__main__":
    main()
