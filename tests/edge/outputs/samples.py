"""Messages and models for the tests of the outputs."""

import numpy as np

from edge.daemon.messages import Meta, Tick
from models.field.live.sensor import build_sensor
from models.field.live.sweep import Sweep
from tests.edge.plant import MODEL


def tick(values, flags=None, margins=None, inputs=None, seq=0):
    flags = flags or {}
    return Tick(1000 + seq, "b", seq, "m", inputs or {}, values, margins or {}, "good", flags, {}, True)


def meta(units, channels=None):
    return Meta("tank1", "1", 10, list(units), units, channels or {}, {"id": "m"}, {}, {})


def model_of(*names):
    """The plant's model with these sites, each a degree above the one before."""
    return MODEL | {"sites": {name: MODEL["sites"]["B1M"] | {"alpha": 0.5 + n} for n, name in enumerate(names)}}


def field_model():
    """A tube with a hot spot on its axis, whose ends read as the plant's TS and A2M."""
    r, z = (axis.ravel() for axis in np.meshgrid(np.linspace(0, 0.1, 8), np.linspace(0, 1, 21)))
    settings = np.random.default_rng(0).uniform(-1, 1, (20, 2))
    fields = [10 + a + (20 + b) * z + 30 * np.sin(np.pi * z) * np.exp(-((r / 0.06) ** 2)) for a, b in settings]
    sweep = Sweep(["r", "z"], np.column_stack([r, z]), np.array(fields), settings)
    return build_sensor(sweep, {"TS": [0.05, 0.0], "A2M": [0.05, 1.0]}, {}, 0.1, "m").model_dump(mode="json")
