"""Meshes and tables for the field tests."""

import numpy as np
import pandas as pd


def grid(*axes):
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def scattered(count, dimensions, seed=0):
    return np.random.default_rng(seed).random((count, dimensions))


def smooth(points):
    return 300 + 20 * np.sin(3 * points[:, 0]) + 10 * points[:, -1] ** 2


def write_table(path, points, values=None):
    columns = dict(zip("xyz", points.T, strict=False)) | ({} if values is None else {"T": values})
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def columns(dimensions):
    return [*(word for name in "xyz"[:dimensions] for word in ("--coord", name)), "--value", "T"]
