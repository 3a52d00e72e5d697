"""Settings, read from THETATRACK_* environment variables."""

from pathlib import Path
from typing import Any, Literal

import platformdirs
from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


def _default_database() -> str:
    return f"sqlite:///{Path(platformdirs.user_data_dir('thetatrack'), 'thetatrack.db')}"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="THETATRACK_", env_ignore_empty=True)

    database_url: str = Field(default_factory=_default_database, repr=False)
    api_key: SecretStr | None = None
    redis_url: str | None = Field(None, pattern="^(rediss?|unix)://", repr=False)
    cors_origins: str = ""  # separated by commas
    max_requests: int = Field(1_024, ge=1)
    idle_seconds: float = Field(900, gt=0)
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    heartbeat_file: Path | None = None
    snapshot_after: int = Field(1_000_000, ge=1)

    train_after_answers: int = Field(2_000, ge=1)
    train_after_growth: float = Field(0.2, ge=0)
    train_every_hours: float = Field(24, gt=0)
    train_rest_seconds: float = Field(60, ge=0)
    train_threads: int | None = Field(None, ge=1)
    seed: int = Field(0, ge=0, lt=1 << 31)
    graph: dict[str, Any] | Literal["default", "paper"] = "default"
    predict_from_attributes: bool = False
