"""Folding new answers and appending them, with their first replies, to the log."""

import secrets
from collections.abc import Sequence

import numpy as np
import orjson

from app.errors import ConflictError, InvalidError, ThetatrackError
from app.records import Answer, Receipt
from app.store import log
from app.tracking import events
from app.tracking.admission import Admission, Admitted
from app.tracking.transaction import Transaction
from models.log import Array, Log


def record(
    transaction: Transaction, batches: Sequence[Sequence[Answer]]
) -> list[list[Receipt] | ThetatrackError]:
    """For each batch, its receipts or the reason why none of it was taken."""
    admission = Admission(transaction, batches)
    outcomes: list[list[Admitted] | ThetatrackError] = []
    for batch in batches:
        try:
            outcomes.append(admission.admit(batch))
        except (ConflictError, InvalidError) as refusal:
            outcomes.append(refusal)
    new = _append(transaction, admission.fresh, admission.retagged) if admission.fresh else []

    def receipt(first: int | Receipt, duplicate: bool) -> Receipt:
        found = new[first] if isinstance(first, int) else first
        return found._replace(duplicate=True) if duplicate else found

    return [
        outcome if isinstance(outcome, Exception) else [receipt(*each) for each in outcome]
        for outcome in outcomes
    ]


def _json(value: object) -> str | None:
    return orjson.dumps(value).decode() if value else None


def _append(
    transaction: Transaction, answers: Sequence[Answer], retagged: dict[int, list[str]]
) -> list[Receipt]:
    state, now = transaction.state, transaction.now
    first = transaction.take(len(answers), responses=len(answers))
    learners = [state.learners.enrol(answer.learner) for answer in answers]
    if state.ledger.merged:
        learners = [state.ledger.resolve(number) for number in learners]
    items = [state.items.enrol(answer.item) for answer in answers]
    times = log.seconds([log.fold_time(answer.timestamp, answer.live, now) for answer in answers])
    state.store_names(transaction.connection)
    batch = Log.of(learners, items, [answer.score for answer in answers], times)
    trace = _fold(transaction, batch, first, retagged)

    prefix = f"{now:x}{secrets.token_hex(3)}"  # rising ids keep the index's writes together
    replies = trace["probability"], trace["mean"], np.sqrt(trace["variance"])
    receipts = [
        Receipt(answer.id or f"{prefix}-{sequence}", sequence, chance, mean, sd, state.model_name)
        for sequence, (answer, chance, mean, sd) in enumerate(
            zip(answers, *(column.tolist() for column in replies), strict=True), first
        )
    ]
    course = state.id
    rows = (
        (course, reply.sequence, now, answer.timestamp, answer.live, learner, item, answer.score)
        + (reply.id, _json(answer.skills), _json(answer.features))
        + reply[2:6]
        for answer, learner, item, reply in zip(answers, learners, items, receipts, strict=True)
    )
    log.append_answers(transaction.connection, rows)
    return receipts


def _fold(
    transaction: Transaction, batch: Log, first: int, retagged: dict[int, list[str]]
) -> Array:
    """Fold the answers, each under the skills that its item had by then."""
    state = transaction.state
    if not retagged:
        return state.model.learn(batch)
    # Tagging an item before its first answer changes nothing else, so those share one event.
    _, first_uses = np.unique(batch.item, return_index=True)
    debuts = set(first_uses[state.model.items.rows["responses"][batch.item[first_uses]] == 0])
    tags_at: dict[int, dict[int, list[int]]] = {}
    for position, skills in retagged.items():
        tags = tags_at.setdefault(0 if position in debuts else position, {})
        tags[int(batch.item[position])] = [state.skills.enrol(skill) for skill in skills]
    traces, done = [], 0
    for position in sorted(tags_at):
        traces.append(state.model.learn(batch[done:position]))
        transaction.log(events.tags_event(first + position, tags_at[position]))
        done = position
    return np.concatenate([*traces, state.model.learn(batch[done:])])
