"""Settings, read from THETATRACK_* environment variables."""

from pathlib import Path

import platformdirs
from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


def _default_database() -> str:
    return f"sqlite:///{Path(platformdirs.user_data_dir('thetatrack'), 'thetatrack.db')}"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="THETATRACK_", env_ignore_empty=True)

    database_url: str = Field(default_factory=_default_database, repr=False)
    api_key: SecretStr | None = None
    snapshot_after: int = Field(50_000, ge=1)
