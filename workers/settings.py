"""Training settings from the environment's."""

from dataclasses import asdict

from pydantic import TypeAdapter, ValidationError

from app.errors import InvalidError
from app.fields import field_errors
from app.settings import Settings
from models.graph.settings import GRAPH_PRESETS, GraphSettings
from models.training_data import TrainingSettings


def _graph(chosen: str | dict[str, object]) -> GraphSettings:
    if isinstance(chosen, str):
        return GRAPH_PRESETS[chosen]
    known = asdict(GraphSettings())
    if unknown := chosen.keys() - known:
        raise InvalidError(f"THETATRACK_GRAPH has {min(unknown)!r}; use {', '.join(known)}")
    try:
        return TypeAdapter(GraphSettings).validate_python(chosen)
    except ValidationError as error:
        raise InvalidError(
            f"THETATRACK_GRAPH: {': '.join(field_errors(error.errors())[0])}"
        ) from None


def training_settings(settings: Settings) -> TrainingSettings:
    return TrainingSettings(
        _graph(settings.graph),
        seed=settings.seed,
        predict_from_attributes=settings.predict_from_attributes,
    )
