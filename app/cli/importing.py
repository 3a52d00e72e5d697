"""`thetatrack import`"""

from argparse import Namespace
from functools import partial

from tqdm import tqdm

from app import limits
from app.cli.common import checked_id, connect, show
from app.errors import InvalidError
from app.ingest.answers import read_answers
from app.ingest.descriptions import read_items, read_learners
from app.tracking import describing, recording
from app.tracking.course import Course
from models.log import Log


def run(options: Namespace) -> None:
    name = checked_id("--course", options.course)
    file = read_answers(options.file)
    if not file:
        raise InvalidError(f"{options.file.name} has no answers")
    items = read_items(options.items) if options.items else []
    learners = read_learners(options.learners) if options.learners else []

    course = Course(connect(), name)
    if items:
        course.write(partial(describing.describe_items, descriptions=items), create=True)
    if learners:
        course.write(partial(describing.describe_learners, descriptions=learners), create=True)
    order = Log.of(file.learner, file.item, file.score, file.seconds()).time_order()
    duplicates = 0
    with tqdm(total=len(file), desc="Importing", unit=" answers", unit_scale=True) as progress:
        for chunk in file.answers(order, limits.BATCH):
            (receipts,) = course.write(partial(recording.record, batches=[chunk]), create=True)
            if isinstance(receipts, Exception):
                raise receipts
            duplicates += sum(receipt.duplicate for receipt in receipts)
            progress.update(len(chunk))
    course.prepare_snapshot()()
    counts = {"imported": len(file) - duplicates, "duplicates": duplicates, "skipped": 0}
    counts |= {"rejected": 0, "learners": len(file.learners), "items": len(file.items)}
    show(counts, options.json)
