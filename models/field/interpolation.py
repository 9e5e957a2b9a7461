"""A polyharmonic spline through the nodes nearest to each place, with settings chosen by leaving nodes out."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from models.estimators.contract import Floats
from models.field.mesh import Indices, Mesh, blocks, least_squares, monomials, sound_meshes, spaced

_CHECKED = {1: 1000, 2: 700, 3: 400}  # nodes left out per trial, by dimension
_REACH = 4.5  # standard deviations of the neighbours' positions; a corner node lies at about 3
_SCREENED = 10_000
_TRIALS: dict[str, tuple[Any, ...]] = {
    "power": (1, 3, 5, 7),
    "steering": (0.0, 3.0, 12.0, 50.0),
    "smoothing": (0.0, 1e-4, 1e-2, 0.3, 10.0),
    "overshoot": (0.0, 0.1, 1.0),
}


@dataclass(frozen=True)
class Spline:
    power: int = 3  # of the kernel r^power: 1 suits a jump, 7 a smooth field
    steering: float = 0.0  # how much more distance counts across the local isotherms than along them
    smoothing: float = 0.0  # 0 passes through every node
    overshoot: float = 1.0  # how far past its neighbours' range a value may go, as a share of that range

    def size(self, dimensions: int) -> int:
        """The number of neighbours."""
        return {1: (8, 12), 2: (26, 40), 3: (48, 70)}[dimensions][self.power > 3 or self.smoothing > 0.1]

    def weights(self, offsets: Floats) -> Floats:
        """What each neighbour's value counts at the origin of `offsets`."""
        rows, count, dimensions = offsets.shape
        degree = min((1, 2, 2, 3)[self.power // 2], max(1, count // (3 * dimensions)))
        basis = monomials(offsets, degree)
        size = count + basis.shape[-1]
        squares = (offsets**2).sum(axis=-1)
        between = offsets @ (-2 * offsets).mT
        between += squares[:, None]
        between += squares[..., None]

        system, target = np.zeros((rows, size, size)), np.zeros((rows, size, 1))
        system[:, :count, :count], target[:, :count, 0] = self._kernel(between), self._kernel(squares)
        system[:, :count, count:], system[:, count:, :count], target[:, count] = basis, basis.mT, 1
        # The small terms keep the system regular where the neighbours lie on a line or a plane.
        diagonal = np.arange(size)
        system[:, diagonal, diagonal] = np.where(diagonal < count, self.smoothing + 1e-11, -1e-9)
        system[:, count, count] = 0
        return np.linalg.solve(system, target)[:, :count, 0].astype(float, copy=False)

    def estimate(self, offsets: Floats, values: Floats) -> Floats:
        weights = self.weights(_steered(offsets, values, self.steering) if self.steering else offsets)
        low, high = values.min(axis=1), values.max(axis=1)
        leeway = self.overshoot * (high - low)
        estimate: Floats = np.vecdot(weights, values).clip(low - leeway, high + leeway)
        return estimate

    def _kernel(self, squares: Floats) -> Floats:
        kernel: Floats = -np.sqrt(np.abs(squares))
        for _ in range(self.power // 2):
            kernel *= -squares  # the alternating sign makes smoothing a penalty at every power
        return kernel


def stencils(mesh: Mesh, places: Floats, count: int) -> tuple[Indices, Floats]:
    """The neighbours of each scaled place and their offsets, made safe for the long cells of a boundary layer.

    Between two columns of tightly spaced nodes, a spline across the gap would swing: the nearer column is used alone.
    """
    neighbours, offsets = mesh.around(places, count)
    spacings = np.sort(np.linalg.norm(offsets - offsets[:, :1], axis=2), axis=1)
    in_gap = np.linalg.norm(offsets[:, 0], axis=1) > spacings[:, spacings.shape[1] // 4]
    neighbours[in_gap] = mesh.around(mesh.nodes[neighbours[in_gap, 0]], count)[0]

    offsets = mesh.nodes[neighbours] - places[:, None]
    centre = offsets.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh((offsets - centre).mT @ (offsets - centre) / offsets.shape[1])
    reach = _REACH * np.sqrt(np.abs(variances))[:, None]
    offsets += (centre @ axes).clip(-reach, reach) @ axes.mT - centre  # the place moves up to its neighbours
    return neighbours, offsets / np.linalg.norm(offsets, axis=2).max(axis=1)[:, None, None]


def interpolate(mesh: Mesh, values: Floats, spline: Spline, points: Floats) -> Floats:
    places, estimates = mesh.scaled(points), np.empty(len(points))
    for block in blocks(len(points)):
        neighbours, offsets = stencils(mesh, places[block], spline.size(points.shape[1]))
        estimates[block] = spline.estimate(offsets, values[neighbours])
    return estimates


def left_out(mesh: Mesh, values: Floats, spline: Spline, nodes: Indices) -> Floats:
    """The estimate at each of `nodes` from the other nodes alone."""
    estimates = np.empty(len(nodes))
    for block in blocks(len(nodes)):
        neighbours, offsets = mesh.around(mesh.nodes[nodes[block]], spline.size(len(mesh.span)), skip_nearest=True)
        estimates[block] = spline.estimate(offsets, values[neighbours])
    return estimates


def choose_spline(points: Floats, values: Floats) -> tuple[Mesh, Spline]:
    """Improve one setting at a time, for as long as the error at left-out nodes falls."""
    meshes = sound_meshes(points)
    nodes, weights = _telling_nodes(meshes[0], values)

    @cache
    def error(mesh: Mesh, spline: Spline) -> float:
        misses = np.abs(left_out(mesh, values, spline, nodes) - values[nodes])
        # The second factor speaks for the many small misses, so that one sharp peak cannot decide everything.
        return float(np.sqrt(weights @ misses**2) * (weights @ np.sqrt(misses)))

    best = Spline(steering=3.0 * (points.shape[1] > 1))
    least, mesh = min(((error(mesh, best), mesh) for mesh in meshes), key=lambda trial: trial[0])
    for setting, levels in 2 * list(_TRIALS.items()):
        start = levels.index(getattr(best, setting))
        for onward in (levels[start + 1 :], levels[:start][::-1]):
            for level in onward:
                trial = replace(best, **{setting: level})
                found = error(mesh, trial)
                if found > 1.02 * least:
                    break
                if found < 0.98 * least:
                    least, best = found, trial
    return mesh, best


def _telling_nodes(mesh: Mesh, values: Floats) -> tuple[Indices, Floats]:
    """A sample that favours rough places, where nearly all the error lies, and the weights that undo the bias."""
    nodes, wanted = spaced(len(values), _SCREENED), _CHECKED[len(mesh.span)]
    if len(nodes) <= 1.5 * wanted:
        return nodes, np.ones(len(nodes))
    neighbours, offsets = mesh.around(mesh.nodes[nodes], 8 * len(mesh.span))
    basis, rises = monomials(offsets, 2), values[neighbours] - values[nodes, None]
    roughness = np.abs(np.vecdot(basis, least_squares(basis, rises)[:, None]) - rises).mean(axis=1)
    chances = np.minimum(wanted * (0.8 * roughness / (roughness.sum() or 1) + 0.2 / len(nodes)), 1)
    drawn = np.random.default_rng(0).random(len(nodes)) < chances
    return nodes[drawn], 1 / chances[drawn]


def _steered(offsets: Floats, values: Floats, strength: float) -> Floats:
    """Stretch each neighbourhood in the direction of change, so that a front is followed and not smeared."""
    dimensions = offsets.shape[-1]
    fit = least_squares(monomials(offsets, 2), values - values[:, :1])
    curvature = np.zeros((len(fit), dimensions, dimensions))
    curvature[:, *np.triu_indices(dimensions)] = fit[:, 1 + dimensions :]
    slopes = fit[:, None, 1 : 1 + dimensions] + offsets @ (curvature + curvature.mT)
    change = slopes.mT @ slopes
    change /= np.trace(change, axis1=1, axis2=2)[:, None, None] + 1e-300
    stretched: Floats = offsets @ np.linalg.cholesky((np.eye(dimensions) + strength * change) / (1 + strength))
    return stretched
