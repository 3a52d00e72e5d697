"""AUC, and calibration error in brackets, of each model on each log's test learners."""

from benchmarks.common import header, log_folders, parser_with_data, row, run_json


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument(
        "--models", nargs="+", default=["elo", "pfa", "best-lr", "oirt", "tracker", "forecaster"]
    )
    options = parser.parse_args()
    header("Log", *options.models)
    for folder in log_folders(options.data):
        files = folder / "train.csv", "--test", folder / "test.csv", "--items", folder / "items.csv"
        scores = [run_json("evaluate", *files, "--model", model) for model in options.models]
        row(
            folder.name,
            *(f"{each['auc']:.4f} ({each['calibration_error']:.3f})" for each in scores),
        )


if __name__ == "__main__":
    main()
