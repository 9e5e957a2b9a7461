"""Known modules, as data. A profile only fills in keys that a user could type."""

import functools
import tomllib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Profile:
    drivers: list[str]
    keys: dict[str, object]
    unconfirmed: str = ""


@functools.cache
def load_profiles() -> dict[str, Profile]:
    tables = tomllib.loads(Path(__file__).with_name("profiles.toml").read_text(encoding="utf-8"))
    return {name: Profile(**table) for name, table in tables.items()}
