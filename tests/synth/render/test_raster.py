"""The raster renderer's kernels, against slow and obvious twins."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from synth.camera import Camera
from synth.color import to_srgb
from synth.model.meshes import join_meshes, make_mesh, mark_closed
from synth.model.model import Material
from synth.model.rigid import rigid_model
from synth.render.coverage import rasterize
from synth.render.layers import Lighting
from synth.render.raster import render

CAMERA = Camera(80, 60, fx=90, fy=80, cx=37.2, cy=31.6)
FRAME = (0, 0, 80, 60)
MATT = Material((0.6, 0.4, 0.2), roughness=1.0)
LAMP = Lighting(np.float32([0.1] * 3), np.float32([(0.6, 0, -0.8)]), np.float32([(0.8, 0.7, 0.6)]))


def ball(centre=(0, 0, 4), radius=1.0):
    sphere = trimesh.creation.icosphere(4)
    return make_mesh(sphere.vertices * radius + centre, sphere.faces, MATT, sphere.vertices)


def card(x0, y0, x1, y1, z):
    vertices = np.array([(x0, y0, z), (x0, y1, z), (x1, y1, z), (x1, y0, z)], float)
    return make_mesh(vertices, np.array([(0, 1, 2), (0, 2, 3)]), MATT, np.tile((0, 0, -1), (4, 1)))


def nearness_by_barycentrics(screen, faces, x, y):
    layers = []
    for corners in screen[faces]:
        system = np.vstack([corners[:, :2].T, np.ones(3)])
        weights = np.linalg.solve(system, np.stack([x, y, np.ones_like(x)]).reshape(3, -1))
        layers.append(((weights >= 0).all(axis=0) * (corners[:, 2] @ weights)).reshape(x.shape))
    return np.array(layers)


@pytest.mark.parametrize("corners", [False, True])
@pytest.mark.parametrize("size", [1, 6, 200])
def test_rasterize_equals_barycentric_coordinates(size, corners):
    rng = np.random.default_rng(size)
    places = rng.uniform(-3, 26, (60, 1, 2)) + rng.normal(0, size, (60, 3, 2))
    screen = np.column_stack([places.reshape(-1, 2), rng.uniform(1, 2, 180)])
    faces = np.arange(180, dtype=np.int32).reshape(-1, 3)
    nearest, nearness = rasterize(screen, faces, np.zeros(60, bool), 23, 17, corners)

    y, x = np.indices(nearness.shape, float)
    if corners:
        x, y = x - 0.5 * (y % 2 == 0), y / 2 - 0.5
    truth = nearness_by_barycentrics(screen, faces, x, y)
    assert truth.any()
    assert_allclose(nearness, truth.max(axis=0), atol=1e-5)
    assert_array_equal(nearest[nearness > 0], truth.argmax(axis=0)[nearness > 0])


def test_faces_that_meet_on_pixel_centres_leave_no_gap():
    y, x = np.mgrid[-2:13:2, -2:13:2]
    screen = np.column_stack([x.ravel(), y.ravel(), np.ones(x.size)])
    first = np.arange(x.size).reshape(x.shape)[:-1, :-1].reshape(-1, 1, 1)
    faces = (first + np.array([(0, 1, 9), (0, 9, 8)])).reshape(-1, 3).astype(np.int32)
    assert rasterize(screen, faces, np.zeros(len(faces), bool), 10, 10, True)[1].all()


def test_a_ball_has_the_depth_and_shading_of_the_formulas():
    layers = render([ball()], CAMERA, LAMP, FRAME)
    y, x = np.indices((60, 80))
    rays = np.dstack([(x - CAMERA.cx) / CAMERA.fx, (y - CAMERA.cy) / CAMERA.fy, np.ones(x.shape)])
    squared = (rays**2).sum(axis=2)
    discriminant = 16 - 15 * squared
    inside = discriminant > 0.15
    depth = (4 - np.sqrt(discriminant[inside])) / squared[inside]
    assert_allclose(layers.depth[inside], depth, rtol=2e-3)
    assert not layers.surface[discriminant < 0].any()

    cosine = np.maximum((rays[inside] * depth[:, None] - (0, 0, 4)) @ LAMP.directions[0], 0)
    lambert = 255 * to_srgb(MATT.color * (LAMP.ambient + cosine[:, None] * LAMP.colors[0]))
    assert np.abs(layers.color[inside, :3] - lambert).mean() < 4  # less its faint highlight


def test_coverage_follows_an_edge_across_a_pixel():
    camera = Camera(8, 8, 100, 100, 0, 0)
    edges = [2.4, 2.7, 3.2, 3.6]
    covers = [render([card(-9, -9, x, 19, 100)], camera, LAMP, (0, 0, 8, 8)).color for x in edges]
    assert [cover[4, 3, 3] for cover in covers] == [0, 63, 191, 255]


def test_a_window_is_a_crop_of_the_frame():
    meshes = [ball(), card(0, -1, 2, 0.3, 3.5)]
    whole, part = (render(meshes, CAMERA, LAMP, window) for window in (FRAME, (30, 11, 67, 40)))
    assert_array_equal(part.surface, whole.surface[11:40, 30:67])
    assert_allclose(part.color, whole.color[11:40, 30:67], atol=1)


def test_a_shadow_falls_away_from_the_light():
    meshes = [join_meshes([card(0.3, -0.3, 0.9, 0.3, 3), card(-1.5, -1.2, 1.5, 1.2, 4)])]
    plain, shadowed = (
        render(meshes, CAMERA, replace(LAMP, shadows=on), FRAME).color[..., 0]
        for on in (False, True)
    )
    darkened = shadowed < 0.6 * plain
    rows, columns = np.nonzero(darkened)
    # One unit behind the card, the light has moved 0.75 to the left.
    assert_allclose((columns.mean(), rows.mean()), CAMERA.project(np.array([-0.15, 0, 4])), atol=1)
    assert darkened.sum() == pytest.approx(0.6**2 * 90 * 80 / 16, rel=0.25)


@pytest.mark.parametrize("shadows", [False, True])
def test_skipping_the_backs_of_a_closed_mesh_changes_nothing(shadows):
    mesh = join_meshes([ball(), ball((0.9, 0, 2.8), 0.3)])
    closed = mark_closed(rigid_model("balls", mesh)).mesh
    assert closed.closed
    both, fronts = (
        render([m], CAMERA, replace(LAMP, shadows=shadows), FRAME) for m in (mesh, closed)
    )
    assert_array_equal(fronts.color, both.color)
    assert_array_equal(fronts.depth, both.depth)


def test_a_mesh_with_a_hole_or_an_inverted_part_is_not_closed():
    whole, small = ball(), ball((3, 0, 4), 0.2)
    holed = make_mesh(whole.vertices, whole.faces[1:])
    inverted = join_meshes([whole, make_mesh(small.vertices, small.faces[:, ::-1])])
    for mesh in (holed, inverted):
        assert not mark_closed(rigid_model("odd", mesh)).mesh.closed
