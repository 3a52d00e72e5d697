"""Deciding which of the answers sent are new, which are retries, and which cannot be taken."""

from collections.abc import Sequence

import orjson

from app import limits
from app.errors import ConflictError, InvalidError
from app.records import Answer, Receipt
from app.store import log, removal
from app.tracking.transaction import Transaction

# What will answer one that was sent: a position among the new answers, or an earlier reply; and
# whether it is a duplicate.
Admitted = tuple[int | Receipt, bool]


class Admission:
    """Screens batches in turn, each all or nothing, without changing the course."""

    def __init__(self, transaction: Transaction, answers: Sequence[Answer]) -> None:
        self.fresh: list[Answer] = []
        self.retagged: dict[int, list[str]] = {}  # place in `fresh` -> its item's skills from then
        self._state = transaction.state
        self._tags: dict[str, list[str]] = {}
        self._seen: dict[str, tuple[Answer, int | Receipt]] = {}
        self._buried: set[str] = set()
        if ids := [answer.id for answer in answers if answer.id is not None]:
            for row in log.with_ids(transaction.connection, self._state.id, ids):
                self._seen[row.id] = self._recall(row)
            if self._state.ledger.has_tombstones:
                self._buried = removal.buried(transaction.connection, self._state.position, ids)
        tagged = {(answer.item, answer.skills) for answer in answers if answer.skills}
        # As is usual, all are new and change no item's skills, so none needs a closer look.
        self.is_plain = (
            not (self._seen or self._buried)
            and len(set(ids)) == len(ids)
            and all(set(skills).issubset(self._state.skills_of(item)) for item, skills in tagged)
        )

    def _require_same(self, first: Answer, receipt: int | Receipt, again: Answer) -> None:
        state = self._state
        agrees = {
            "learner": first.learner == again.learner
            or state.find_learner(first.learner) == state.find_learner(again.learner) != 0,
            "item": first.item == again.item,
            "score": first.score == again.score,
        }
        if again.live:
            agrees["timestamp"] = first.timestamp == again.timestamp
            agrees["skills"] = set(first.skills) == set(again.skills)
            agrees["features"] = first.features == again.features
        else:  # a file may be a later export, with arrival times, today's tags and regrades
            times = {first.timestamp, again.timestamp}
            agrees["timestamp"] = len(times) == 1 or None in times
            if isinstance(receipt, Receipt):
                agrees["score"] |= state.ledger.scores.get(receipt.sequence) == again.score
        if differing := [name for name, is_same in agrees.items() if not is_same]:
            # Of another learner's answer, nothing more is told.
            fields = " and ".join(differing) if agrees["learner"] else "learner"
            raise ConflictError(f"id {again.id!r} already names an answer with another {fields}")

    def _recall(self, row: log.StoredAnswer) -> tuple[Answer, Receipt]:
        answer = Answer(
            self._state.learners.labels[row.learner] or "",
            self._state.items.labels[row.item] or "",
            row.score,
            row.id,
            row.timestamp,
            tuple(orjson.loads(row.skills or "[]")),
            orjson.loads(row.features or "null"),
        )
        return answer, Receipt(row.id, row.sequence, row.probability, row.mean, row.sd, row.model)

    def admit(self, batch: Sequence[Answer]) -> list[Admitted]:
        start, tags_before = len(self.fresh), dict[str, list[str]]()
        try:
            return [self._admit(answer, tags_before) for answer in batch]
        except (ConflictError, InvalidError):
            for position, answer in enumerate(self.fresh[start:], start):
                self._seen.pop(answer.id or "", None)
                self.retagged.pop(position, None)
            del self.fresh[start:]
            self._tags.update(tags_before)
            raise

    def _admit(self, answer: Answer, tags_before: dict[str, list[str]]) -> Admitted:
        if answer.id in self._seen:
            earlier, first = self._seen[answer.id]
            self._require_same(earlier, first, answer)
            return first, True
        if answer.id in self._buried:
            return Receipt(answer.id, 0, 0.0, 0.0, 0.0, self._state.model_name), True
        position = len(self.fresh)
        if answer.skills:
            self._add_skills(answer, position, tags_before)
        if answer.id is not None:
            self._seen[answer.id] = answer, position
        self.fresh.append(answer)
        return position, False

    def _add_skills(self, answer: Answer, position: int, before: dict[str, list[str]]) -> None:
        current = self._tags.get(answer.item)
        if current is None:
            current = self._tags[answer.item] = self._state.skills_of(answer.item)
        if added := [skill for skill in answer.skills if skill not in current]:
            if len(current) + len(added) > limits.SKILLS_PER_ITEM:
                raise InvalidError(
                    f"skills: item {answer.item!r} would have {len(current) + len(added)}; "
                    f"the limit is {limits.SKILLS_PER_ITEM}"
                )
            before.setdefault(answer.item, current)
            self._tags[answer.item] = self.retagged[position] = current + added
