import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from models.field.interpolation import Spline, choose_spline, interpolate
from models.field.mesh import Mesh, sound_meshes
from tests.models.field.shapes import grid, scattered, smooth


def error(points, field, places, noise=0):
    values = np.random.default_rng(0).normal(field(points), noise)
    mesh, spline = choose_spline(points, values)
    return np.sqrt(np.mean((interpolate(mesh, values, spline, places) - field(places)) ** 2))


@settings(max_examples=20)
@given(st.integers(1, 3), st.sampled_from([3, 5, 7]), st.sampled_from([0, 12]), st.integers(0, 99))
def test_a_quadratic_field_is_exact(dimensions, power, steering, seed):
    points, places = scattered(200, dimensions, seed), 0.2 + 0.6 * scattered(20, dimensions, seed + 1)
    found = interpolate(Mesh(points, "box"), (points**2).sum(axis=1), Spline(power, steering), places)
    assert_allclose(found, (places**2).sum(axis=1), atol=1e-5)


def test_a_sharp_front_is_followed():
    def front(points):
        return np.tanh((points[:, 0] - 0.5 - 0.2 * np.sin(6 * points[:, 1])) / 0.02)

    assert error(scattered(4000, 2), front, scattered(500, 2, 1)) < 0.005


def test_cells_a_hundred_times_longer_than_wide_are_right_between_the_grid_lines():
    assert error(grid(np.linspace(0, 1, 800), np.linspace(0, 1, 8)), smooth, scattered(300, 2)) < 0.01


def test_a_boundary_layer_on_a_slanted_wall_does_not_swing_between_its_columns_of_nodes():
    turn = np.array([[0.8, 0.6], [-0.6, 0.8]])
    points = grid(np.linspace(0, 1, 30), np.geomspace(1e-5, 0.1, 60)) @ turn
    midway = grid(np.arange(0.5, 29) / 29, np.geomspace(2e-5, 0.004, 9)) @ turn
    assert error(points, lambda places: np.exp(-places @ turn[1] / 0.004), midway) < 0.001


def test_noise_is_smoothed():
    assert error(scattered(3000, 2), smooth, scattered(300, 2, 1), noise=1) < 0.5


@pytest.mark.parametrize("points", [scattered(3000, 2), grid(np.linspace(0, 1, 70), np.linspace(0, 1, 70) ** 2)])
def test_the_region_has_holes_and_ends(points):
    mesh = sound_meshes(points[np.hypot(*(points - 0.5).T) > 0.2])[0]
    places = 0.01 + 0.98 * scattered(1000, 2, 1)
    assert not mesh.outside(places[np.hypot(*(places - 0.5).T) > 0.2]).any()
    assert mesh.outside(np.array([[0.5, 0.5], [0.6, 0.5], [1.03, 0.5], [0.5, -9]])).all()
