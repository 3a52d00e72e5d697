"""The events other than answers, and what each does to a course's state."""

from collections.abc import Mapping, Sequence

from app.store.log import Event
from app.tracking.state import CourseState

TAGS = "tags"  # payload: [[item, [skill, ...]], ...]
VERSION = "version"  # payload: an Activation. A state cannot follow it, and is loaded anew
DESCRIBED = "described"  # nothing for the model; it moves the head, so that others see new ids


def tags_event(sequence: int, tags: Mapping[int, Sequence[int]]) -> Event:
    return Event(sequence, TAGS, list(tags.items()))


def apply(state: CourseState, event: Event) -> None:
    if event.kind == TAGS:
        state.model.tag(dict(event.payload))
