"""Runs an `auto` model: its experts' estimates, blended by the error that each is expected to make."""

from collections.abc import Mapping, Sequence
from math import exp, inf, isnan
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from models.estimators.contract import NO_FLAGS, Estimates, Flagged, Floats
from models.estimators.lags import REFERENCE, SUPPLY
from models.estimators.margin import Envelope, doubt
from models.estimators.network import Committee

if TYPE_CHECKING:
    from models.estimators.auto import AutoModel

BANDS = 8  # equal parts of the first reference's range. What a cold start costs depends on the one it starts in

_SHARPNESS = 5  # an expert with half as much error again as its rival gets about a tenth of the say
# For each unit of `Envelope.distance`:
_LINEAR_RISK = 2.0  # of the supply, the linear expert's error grows by this share,
_MIXING_RISK_C = 0.1  # of the references, the mixing expert's error grows by this,
_NOVELTY_MARGIN = 0.15  # and the margin by this: in °C for the references, and as a share for the supply
_SPREAD_MARGIN = 3.5  # standard deviations among a committee's members,
_SHARED_ERROR_C = 0.06  # and their geometric mean with this, since members that agree closely still err together
HEDGE_SPREAD = 0.3  # of the difference between the two linear fits counts as such a deviation
_WARMING_SHARE = 0.25  # of `warmup_s`, and at most
_LONGEST_WARMING_S = 60.0  # this long, a cold start is always flagged,
_UNSETTLED_MARGINS = 5.0  # and so is any start or gap while it makes the margin this many times as wide
_OUTAGE_STEPS = 5
_WARM_AFTER = 10  # times `warmup_s`
_CHUNK_CELLS = 1500  # rows times sites: the networks' values then stay in the processor's cache


def novelty_envelope(inputs: Sequence[str], ranges: Mapping[str, tuple[float, float]]) -> Envelope:
    """Its distances have two columns: the supply's, and the references' together."""
    return Envelope(inputs, ranges, np.eye(2)[np.minimum(np.arange(len(inputs)), REFERENCE)])


def share_of(error: Floats, rival_error: Floats) -> Floats:
    """An expert's say beside one rival."""
    share: Floats = 1.0 / (1.0 + (error / rival_error) ** _SHARPNESS)
    return share


def mixing_share(mixing_error: Floats, linear_error: Floats, novelty: Floats) -> Floats:
    """A network is lost where the references are new, and the linear expert leans on the supply."""
    return share_of(
        mixing_error + _MIXING_RISK_C * novelty[REFERENCE], linear_error * (1.0 + _LINEAR_RISK * novelty[SUPPLY])
    )


class Margins(NamedTuple):
    """The parts of the sites' margins that training settles."""

    least: Floats
    supply_weights: Floats
    gap_share: float

    def at(self, gap: Floats, spread: Floats, novelty: Floats | None) -> Floats:
        """For sites this far from the first reference, on which the fits disagree this much."""
        margins = self.least + self.gap_share * np.abs(gap)
        margins += _SPREAD_MARGIN * spread + np.sqrt(_SHARED_ERROR_C * np.abs(spread))
        if novelty is not None:
            margins += _NOVELTY_MARGIN * (self.least * self.supply_weights * novelty[SUPPLY] + novelty[REFERENCE])
        return margins


class Experts:
    """Features in, values and margins out. It has no memory, and its arrays are (sites, rows)."""

    def __init__(self, model: "AutoModel") -> None:
        def column(key: str) -> Floats:
            return np.array([[getattr(site, key)] for site in model.sites.values()])

        linear = np.array([site.linear for site in model.sites.values()])
        difference = np.array([site.supply_free for site in model.sites.values()]) - linear
        hedge = column("supply_free_share") * difference
        terms = np.array([linear + hedge, HEDGE_SPREAD * difference, hedge])
        self._weights, self._offsets = terms[:, :, :-1].copy(), terms[:, :, -1:].copy()
        self.margins = Margins(column("margin"), column("supply_weight"), model.gap_margin)
        self._errors = column("mixing_error"), column("linear_error")
        self._share = share_of(*self._errors)
        self._low, self._high = np.array(model.limits).T[:, :, None]
        self._anchors = model.bank().anchors()
        self._correction, self._mixing = (
            Committee([layer.arrays() for layer in layers]) if layers else None
            for layers in (model.correction, model.mixing)
        )

    def estimate(self, features: Floats, novelty: Floats | None = None) -> tuple[Floats, Floats]:
        """`novelty` is the `novelty_envelope`'s distance as (2, rows)."""
        linear = self._weights @ features + self._offsets
        verdict = linear[:2]  # the value and the spread, as a committee gives them
        np.abs(verdict[1], out=verdict[1])
        if novelty is not None:
            verdict[0] += linear[2] * np.expm1(-novelty[SUPPLY])  # a large change of the supply is real
        if self._correction or self._mixing:
            seen = np.minimum(np.maximum(features, self._low), self._high)
            if self._correction:
                verdict += self._correction.vote(seen)
            if self._mixing:
                share = self._share if novelty is None else mixing_share(*self._errors, novelty)
                verdict += share * (self._mixing.vote(seen, self._anchors @ features) - verdict)
        gap, spread = verdict
        return gap + features[REFERENCE], self.margins.at(gap, spread, novelty)


class AutoEstimator:
    def __init__(self, model: "AutoModel") -> None:
        self._bank, self._experts = model.bank(), Experts(model)
        self._envelope = novelty_envelope(model.inputs, model.ranges)
        self._sites, self._warmup_s = len(model.sites), model.warmup_s
        self._warming_s = min(_WARMING_SHARE * model.warmup_s, _LONGEST_WARMING_S)
        self._outage_s = max(model.warmup_s, _OUTAGE_STEPS * model.step_s)
        self._warmup_margins = np.array([site.warmup_margins for site in model.sites.values()])
        self._band_edges = np.linspace(*model.ranges[model.references[0]], BANDS + 1)[1:-1]
        self._started, self._band, self._complete_at = -inf, 0, -inf

    def update(self, times: Floats, rows: Floats, flagged: Flagged = NO_FLAGS) -> Estimates:
        chunk = _CHUNK_CELLS // self._sites + 1
        if 0 < len(rows) <= chunk and (total := rows.sum()) == total:
            return self._estimate(times, rows, flagged)
        values, margins = np.empty((2, len(rows), self._sites))
        doubts = np.zeros(values.shape, np.uint8)
        for start in range(0, len(rows), chunk):
            part = slice(start, start + chunk)
            among = {at - start: flagged[at] for at in range(part.start, part.stop) if at in flagged}
            values[part], margins[part], doubted = self._estimate(times[part], rows[part], among)
            doubts[part] = 0 if doubted is None else doubted
        incomplete = np.isnan(rows).any(axis=1)
        values[incomplete] = margins[incomplete] = np.nan
        return Estimates(values, margins, doubts)

    def state(self) -> dict[str, Any]:
        times = None if self._started == -inf else [self._started, self._complete_at]
        return {"bank": self._bank.state(), "times": times, "band": self._band}

    def restore(self, state: dict[str, Any]) -> None:
        self._bank.restore(state["bank"])
        self._started, self._complete_at = state["times"] or (-inf, -inf)
        self._band = state["band"]

    def _estimate(self, times: Floats, rows: Floats, flagged: Flagged) -> Estimates:
        (ages, bands), distance = self._starts(times, rows), self._envelope.distance(rows)
        novelty = None if distance is None else distance.T
        features, guessed = self._bank.update(times, rows, flagged)
        values, margins = self._experts.estimate(features, novelty)
        settled, warming = margins, None
        if guessed is not None:
            margins = margins + np.abs(self._experts.estimate(features - guessed, novelty)[0] - values)
        if (youngest := min(ages)) < _WARM_AFTER * self._warmup_s:
            cold = [exp(-age / self._warmup_s) * (age < _WARM_AFTER * self._warmup_s) for age in ages]
            margins = margins + self._warmup_margins.take(bands, axis=1) * cold
        if margins is not settled:
            warming = (margins > _UNSETTLED_MARGINS * settled).T
            if youngest < self._warming_s:
                warming |= np.less(ages, self._warming_s)[:, None]
        far = (
            None if novelty is None else (self._experts.margins.supply_weights * novelty[SUPPLY] + novelty[REFERENCE]).T
        )
        return Estimates(values.T, margins.T, doubt(far, warming))

    def _starts(self, times: Floats, rows: Floats) -> tuple[list[float], list[int]]:
        """For each row, how long the filters have run since the start or an outage, and the band they started in."""
        ages, bands = [], []
        for time, row in zip(times.tolist(), rows.tolist(), strict=True):
            if not isnan(sum(row)):
                if time - self._complete_at > self._outage_s:
                    self._started, self._band = time, int(self._band_edges.searchsorted(row[REFERENCE]))
                self._complete_at = time
            ages.append(max(time - self._started, 0.0))
            bands.append(self._band)
        return ages, bands
