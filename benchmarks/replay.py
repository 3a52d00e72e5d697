"""Answers a second through each online learner."""

import tempfile
from pathlib import Path

import vowpalwabbit

from benchmarks.common import header, log_folders, parser_with_data, read_train, row, seconds
from models.log import Log
from models.tracker import Tags, Tracker

_VOWPAL = "--loss_function logistic --link logistic -q us --quiet"


def vowpal_lines(log: Log, tags: Tags) -> list[str]:
    """Learner, item and skill features; `-q us` crosses learner with skill."""
    return [
        f"{1 if score else -1} |u u{learner} |i i{item} |s "
        + " ".join(f"s{skill}" for skill in tags.get(item, ()))
        for learner, item, score, _ in zip(*(c.tolist() for c in log.columns()), strict=True)
    ]


def vowpal_native(lines: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.vw")
        path.write_text("\n".join(lines) + "\n")

        def run(arguments: str, expected: int) -> None:
            workspace = vowpalwabbit.Workspace(arguments)  # with -d, this reads the whole file
            assert workspace.get_weighted_examples() == expected
            workspace.finish()

        start_up = seconds(lambda: run(_VOWPAL, 0), 3)
        return seconds(lambda: run(f"{_VOWPAL} -d {path}", len(lines)), 3) - start_up


def replay(model: Tracker, log: Log, tags: Tags) -> float:
    model.tag(tags)
    return seconds(lambda: model.learn(log))


def main() -> None:
    header("Log", "Vowpal Wabbit, native", "tracker", "Ratio")
    for folder in log_folders(parser_with_data(__doc__).parse_args().data):
        dataset, log = read_train(folder)
        native = vowpal_native(vowpal_lines(log, dataset.tags))
        tracker = min(replay(Tracker(), log, dataset.tags) for _ in range(4))
        row(
            folder.name,
            *(f"{len(log) / t:,.0f}" for t in (native, tracker)),
            f"{native / tracker:.1f}",
        )


if __name__ == "__main__":
    main()
