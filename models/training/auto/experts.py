"""The three experts, fitted on any choice of rows. All of them estimate a site minus the first reference."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from models.estimators.contract import Floats
from models.estimators.lags import REFERENCE, SUPPLY, LagBank
from models.estimators.network import Layer
from models.training.auto.descent import Plan, descend
from models.training.auto.linear import fit_linear, prior_of, quick_part
from models.training.auto.timescales import choose_timescales
from models.training.dataset import Dataset, Rows, Run

Mask = NDArray[np.bool_]

_BLOCK_ROWS = 20_000
_QUICK_SHARE = 1 / 8  # of the longest memory
_BEYOND = 0.1  # the networks follow a feature this share of its range beyond the training data, then hold still


class Workshop:
    """The features of a dataset, and the fits that can be made from them."""

    def __init__(self, data: Dataset) -> None:
        self.data, self.timescales = data, choose_timescales(data)
        self.bank = self._new_bank()
        self.features = data.gather(self._features)
        self.reference = self.features[:, REFERENCE, None]
        self.wanted = data.targets - self.reference
        self.anchors = self.features @ self.bank.anchors().T
        low, high = self.features.min(axis=0), self.features.max(axis=0)
        self.limits = np.array([low - _BEYOND * (high - low), high + _BEYOND * (high - low)])
        self._run_of_row = np.repeat(np.arange(len(data.runs)), [len(rows) for rows in data.rows])
        self._times = data.gather(lambda run, rows: run.times[rows])

    def linear(self, choices: list[Mask]) -> Floats:
        """(choices, sites, features + 1)."""
        prior, window = prior_of(self.bank.features), _QUICK_SHARE * self.timescales.peaks_s[-1]
        used = np.flatnonzero(prior)
        weights = np.zeros((len(choices), self.wanted.shape[1], len(prior) + 1))
        for site, wanted in enumerate(self.wanted.T):
            known = np.isfinite(wanted)
            table, times, runs = (
                np.c_[self.features[:, used], wanted][known],
                self._times[known],
                self._run_of_row[known],
            )
            quick = np.concatenate(
                [quick_part(times[runs == run], table[runs == run], window) for run in np.unique(runs)]
            )
            for at, rows in enumerate(choices):
                weights[at, site, [*used, -1]] = fit_linear(table[rows[known]], quick[rows[known]], prior[used])
        return weights

    def apply(self, linear: Floats) -> Floats:
        """(choices, rows, sites), from what `linear` gave."""
        estimates: Floats = self.features @ linear[:, :, :-1].mT + linear[:, None, :, -1]
        return estimates

    def correction(self, plan: Plan, choices: list[Mask], linear: Floats, tick: Callable[[], None]) -> list[Layer]:
        """Networks for what the linear expert misses: one for each choice of rows and its linear fit."""
        everything = np.ones(len(self.bank.features), dtype=bool)
        return self._networks(
            everything, partial(descend, plan, wanted=self.wanted - self.apply(linear), anchors=None), choices, tick
        )

    def mixing(self, plan: Plan, choices: list[Mask], tick: Callable[[], None]) -> list[Layer]:
        """Networks that place a site among the anchors. They judge by the references alone: between draws a supply
        probe follows the room, and its wanderings would pass for signal."""
        used = np.array([feature.input != SUPPLY for feature in self.bank.features])
        return self._networks(
            used, partial(descend, plan, wanted=self.wanted[None], anchors=self.anchors), choices, tick
        )

    def _networks(
        self, used: Mask, fit: Callable[..., list[Layer]], choices: list[Mask], tick: Callable[[], None]
    ) -> list[Layer]:
        """Scaled for the descent, and with that scaling folded into the first layer afterwards."""
        spreads, present = self.features.std(axis=0), np.array([not feature.seconds for feature in self.bank.features])
        lags = [feature.kind == "lag" and feature.input != SUPPLY for feature in self.bank.features]
        # One scale for all the filters keeps the quick ones, which are mostly noise, small.
        scale = np.maximum(spreads[lags].max(), spreads * present) + 1e-6
        centre = self.features.mean(axis=0) * present
        scaled = ((self.features - centre) / scale)[:, used]
        first, *rest = fit(features=scaled, rows=[np.flatnonzero(rows) for rows in choices], tick=tick)
        weights = first.weights @ np.diag(1 / scale)[used]
        return [Layer(weights, first.biases - weights @ centre[:, None]), *rest]

    def _new_bank(self) -> LagBank:
        return LagBank(len(self.data.channels.inputs), self.data.step_s, *self.timescales)

    def _features(self, run: Run, rows: Rows) -> Floats:
        bank, parts = self._new_bank(), []
        for start in range(0, rows[-1] + 1, _BLOCK_ROWS):
            inputs = run.table(self.data.channels.inputs, slice(start, start + _BLOCK_ROWS))
            complete = np.flatnonzero(np.isfinite(inputs).all(axis=1))
            if len(complete):
                features = bank.update(run.times[start + complete], inputs[complete])
                parts.append(features.T[np.isin(start + complete, rows)])
        return np.concatenate(parts)
