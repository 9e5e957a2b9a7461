"""How much say each expert gets, from its errors on rows that it did not learn from."""

from typing import NamedTuple

import numpy as np

from models.estimators.blend import mixing_share, novelty_envelope, share_of
from models.estimators.contract import Floats
from models.estimators.network import activations, between
from models.training.auto.descent import Plan, Tick
from models.training.auto.experts import Workshop

TRIAL_CORRECTION = Plan(hidden=(32, 32), steps=500, rate=0.01)
TRIAL_MIXING = Plan(hidden=(32, 32, 32), steps=800, rate=0.03, blur=0.015)
_MOST_SUPPLY_FREE = 0.35
_DRIFT_C, _DRIFT_SHARE = 0.05, 0.02  # between runs, probes drift by this, and by this share of a difference
_HOPELESS = 2.5  # with this many times a rival's error at every site, the mixing expert is left out of the model
_LEAST_CORRECTION = 0.15  # and so is the correction, with less say than this


class Selection(NamedTuple):
    """The estimates are held-out, and (rows, sites); the rest is by site."""

    candidates: dict[str, Floats]
    blend: Floats
    supply_free_share: Floats
    correction_share: Floats  # all zero where it does not pay
    linear_error: Floats
    mixing_error: Floats
    mixing_pays: bool


def typical_error(estimates: Floats, truth: Floats) -> Floats:
    """By site. Between the mean and the median, so that one fold unlike all the others does not decide."""
    error: Floats = np.nanmean(np.sqrt(np.abs(estimates - truth)), axis=0) ** 2 + 1e-5
    return error


def hedged(linear: Floats, supply_free: Floats, share: Floats) -> Floats:
    return linear + share[:, None] * (supply_free - linear)


def select(workshop: Workshop, tick: Tick, effort: float = 1.0) -> Selection:
    data = workshop.data
    folds = data.held_out()
    rests = [~rows for rows in folds]

    def held_out(by_fold: Floats) -> Floats:
        return by_fold[data.folds, np.arange(len(data.folds))] + workshop.reference

    def error_of(estimates: Floats) -> Floats:
        """The sites of one vessel mostly favour the same expert, so each borrows from the others."""
        errors = typical_error(estimates, data.targets)
        pooled: Floats = np.sqrt(errors * errors.mean())
        return pooled

    # A supply probe sees only part of the surroundings, so a small change in it may mean nothing.
    both = workshop.linear(rests), workshop.linear(rests, supply=False)
    drift = _DRIFT_C + _DRIFT_SHARE * np.nanmean(np.abs(workshop.wanted), axis=0)
    with_supply, without = (error_of(held_out(workshop.apply(weights))) + drift for weights in both)
    supply_free_share = np.minimum(share_of(without, with_supply), _MOST_SUPPLY_FREE)
    weights = hedged(*both, supply_free_share)
    corrections = workshop.correction(TRIAL_CORRECTION.scaled(effort), rests, weights, tick)
    mixings = workshop.mixing(TRIAL_MIXING.scaled(effort), rests, tick)
    linear = held_out(workshop.apply(weights))
    corrected, mixed = np.empty((2, *linear.shape))
    novelty = np.zeros((2, len(linear), 1))
    for fold, rows in enumerate(folds):
        seen, own = workshop.features[rows].T, slice(fold, fold + 1)
        corrected[rows] = linear[rows] + activations([layer.of(own) for layer in corrections], seen)[-1][0].T
        offset, mean, _ = between(activations([layer.of(own) for layer in mixings], seen)[-1], workshop.anchors[rows].T)
        mixed[rows] = (offset + mean)[0].T + workshop.reference[rows]
        distance = novelty_envelope(data.channels.inputs, data.ranges(~rows)).distance(data.inputs[rows])
        novelty[:, rows, 0] = 0.0 if distance is None else distance.T

    correction_share = share_of(error_of(corrected), error_of(linear))
    correction_share *= correction_share.max() > _LEAST_CORRECTION
    blend = linear + correction_share * (corrected - linear)
    linear_error, mixing_error = error_of(blend), _handicap(workshop) * error_of(mixed)
    mixing_pays = bool((mixing_error < _HOPELESS * linear_error).any())
    if mixing_pays:
        blend += mixing_share(mixing_error, linear_error, novelty) * (mixed - blend)
    candidates = {"linear": linear, "linear, corrected": corrected, "mixing": mixed}
    return Selection(candidates, blend, supply_free_share, correction_share, linear_error, mixing_error, mixing_pays)


def _handicap(workshop: Workshop) -> float:
    """The mixing expert's trial is short and understates it; but it can learn a single transient by heart."""
    return 0.75 + (0.0 if workshop.data.whole_runs else 0.6 / max(workshop.swings(), 1.0))
