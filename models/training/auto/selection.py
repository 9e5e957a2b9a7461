"""How much say each expert gets, from its errors on rows that it did not learn from."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from models.estimators.blend import mixing_share, novelty_envelope, share_of
from models.estimators.contract import Floats
from models.estimators.network import activations, between
from models.training.auto.descent import Plan
from models.training.auto.experts import Workshop

TRIAL_CORRECTION = Plan(hidden=(32, 32), steps=500, rate=0.01)
TRIAL_MIXING = Plan(hidden=(32, 32, 32), steps=800, rate=0.03)
_MIXING_HANDICAP = 0.8  # its trial is short, and it loses most by the rows that a fold takes away
_HOPELESS = 2.5  # with this many times a rival's error at every site, the mixing expert is left out of the model
_LEAST_CORRECTION = 0.15  # and so is the correction, with less say than this


class Selection(NamedTuple):
    """The estimates are held-out, and (rows, sites); the rest is by site."""

    candidates: dict[str, Floats]
    blend: Floats
    correction_share: Floats  # all zero where it does not pay
    linear_error: Floats
    mixing_error: Floats
    mixing_pays: bool


def typical_error(estimates: Floats, truth: Floats) -> Floats:
    """By site. Between the mean and the median, so that one fold unlike all the others does not decide."""
    error: Floats = np.nanmean(np.sqrt(np.abs(estimates - truth)), axis=0) ** 2 + 1e-5
    return error


def select(workshop: Workshop, tick: Callable[[], None], effort: float = 1.0) -> Selection:
    data = workshop.data
    folds = data.held_out()
    rests = [~rows for rows in folds]
    weights = workshop.linear(rests)
    corrections = workshop.correction(TRIAL_CORRECTION.scaled(effort), rests, weights, tick)
    mixings = workshop.mixing(TRIAL_MIXING.scaled(effort), rests, tick)
    linear, corrected, mixed = np.empty((3, *data.targets.shape))
    novelty = np.zeros((2, len(linear), 1))
    for fold, (rows, estimates) in enumerate(zip(folds, workshop.apply(weights), strict=True)):
        seen, own = workshop.features[rows].T, slice(fold, fold + 1)
        linear[rows] = estimates[rows] + workshop.reference[rows]
        corrected[rows] = linear[rows] + activations([layer.of(own) for layer in corrections], seen)[-1][0].T
        offset, mean, _ = between(activations([layer.of(own) for layer in mixings], seen)[-1], workshop.anchors[rows].T)
        mixed[rows] = (offset + mean)[0].T + workshop.reference[rows]
        distance = novelty_envelope(data.channels.inputs, data.ranges(~rows)).distance(data.inputs[rows])
        novelty[:, rows, 0] = 0.0 if distance is None else distance.T

    def error_of(estimates: Floats) -> Floats:
        """The sites of one vessel mostly favour the same expert, so each borrows from the others."""
        errors = typical_error(estimates, data.targets)
        pooled: Floats = np.sqrt(errors * errors.mean())
        return pooled

    correction_share = share_of(error_of(corrected), error_of(linear))
    correction_share *= correction_share.max() > _LEAST_CORRECTION
    blend = linear + correction_share * (corrected - linear)
    linear_error, mixing_error = error_of(blend), _MIXING_HANDICAP * error_of(mixed)
    mixing_pays = bool((mixing_error < _HOPELESS * linear_error).any())
    if mixing_pays:
        blend += mixing_share(mixing_error, linear_error, novelty) * (mixed - blend)
    candidates = {"linear": linear, "linear, corrected": corrected, "mixing": mixed}
    return Selection(candidates, blend, correction_share, linear_error, mixing_error, mixing_pays)
