"""What every kind of model offers, so that the daemon, `predict` and the trainer treat them alike."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from types import MappingProxyType
from typing import Annotated, Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

Floats = NDArray[np.float64]
Flagged = Mapping[int, Collection[int]]  # by row, the columns that the guards did not take as they came
NO_FLAGS: Flagged = MappingProxyType({})

# What an estimator may doubt about a value; `Estimates.doubts` holds positions in this tuple.
DOUBTS = ("good", "uncertain:warming-up", "uncertain:extrapolating", "uncertain:unknown-field", "uncertain:not-steady")
GOOD, WARMING_UP, EXTRAPOLATING, UNKNOWN_FIELD, NOT_STEADY = range(len(DOUBTS))


class Estimates(NamedTuple):
    """One row per input row, one column per site."""

    values: Floats  # NaN where an input that the site needs has no value
    margins: Floats | None  # half-width of the 95 % interval; None for a model with no error figures
    doubts: NDArray[np.uint8] | None  # None stands for all good, and spares the tick an array


class Estimator(Protocol):
    """Causal, with no clock and no I/O. Any split of a log into blocks gives the same output."""

    def update(self, times: Floats, rows: Floats, flagged: Flagged = NO_FLAGS) -> Estimates:
        """Take guarded rows, with columns in the order of `Model.inputs`. NaN is no value and enters no filter.

        A flagged cell that has a value holds the last believed one: it serves the estimate, but is no new reading.
        """
        ...

    def state(self) -> dict[str, Any]:
        """The filters' memory as plain JSON data, with times as they were given to `update`."""
        ...

    def restore(self, state: dict[str, Any]) -> None: ...


class Part(BaseModel):
    """A piece of a model file."""

    # Any bound on strings also makes pydantic refuse text that could not be written back as UTF-8.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, str_min_length=0, defer_build=True)


class Score(Part):
    mae: float
    maxae: float | None = None
    rmse: float | None = None
    r2: float | None = None
    covered: float | None = None  # share of rows within their margin
    method: str  # says whether it is held-out, and how


class Fingerprint(Part):
    """Tells a training run by its input readings."""

    checksum: str  # of the whole run
    marks: list[Annotated[str, Field(pattern="^[0-9a-f]{16}$")]] = []  # checksums of short stretches of it


class Training(Part):
    """What a model was trained on and how it scored."""

    runs: list[str] = []
    fingerprints: list[Fingerprint] = []
    rows: int = 0
    software: str = ""
    calibrations: dict[str, tuple[float, float]] = {}  # channel: (offset, gain) at the time of recording
    scores: dict[str, Score] = {}  # by site
    candidates: dict[str, Score] = {}  # the model and its rivals over all sites, held out alike


class Model(Part, ABC):
    """A model file. Each kind adds its `kind` and its coefficients."""

    format: Literal[1] = 1
    note: str = ""
    training: Training | None = None

    @property
    @abstractmethod
    def inputs(self) -> list[str]:
        """The channels that the estimator takes, in column order."""

    @property
    @abstractmethod
    def needs(self) -> dict[str, list[str]]:
        """Each site, in column order, with the channels that its value depends on."""

    @property
    def units(self) -> dict[str, str]:
        return dict.fromkeys(self.needs, "°C")

    @property
    @abstractmethod
    def memory_s(self) -> float:
        """How far back the inputs still matter: the history worth replaying to warm a new estimator."""

    @abstractmethod
    def estimator(self) -> Estimator: ...
