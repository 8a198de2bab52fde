"""The pyrender renderer, held to the raster one."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from synth.camera import Camera
from synth.model.meshes import join_meshes, make_mesh
from synth.model.model import Material
from synth.render import opengl, raster
from synth.render.layers import Lighting

CAMERA = Camera(120, 90, fx=130, fy=110, cx=51.3, cy=49.8)
FRAME = (0, 0, 120, 90)
MATT = Material((0.6, 0.4, 0.2), roughness=1.0)
AMBIENT = Lighting(
    np.ones(3, np.float32), np.zeros((0, 3), np.float32), np.zeros((0, 3), np.float32)
)
LAMPS = Lighting(
    np.float32([0.1, 0.1, 0.15]),
    np.float32([(0.6, 0, -0.8), (0, -0.6, -0.8)]),
    np.float32([(0.8, 0.8, 0.7), (0.1, 0.2, 0.1)]),
)
both = pytest.mark.parametrize("render", [raster.render, opengl.render], ids=["raster", "pyrender"])


def card(half, z, x=0.0, material=MATT, colors=None):
    corners = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)])
    vertices = np.column_stack([corners * half + (x, 0), np.full(4, z)])
    normals = np.tile((0.0, 0.0, -1.0), (4, 1))
    faces = np.array([(0, 1, 2), (0, 2, 3)])
    return make_mesh(vertices, faces, material, normals, (corners + 1) / 2, colors)


def still_life(unit=1.0):
    """Return a ring, cut in two meshes that share vertices, and the back of a card through it."""
    ring = trimesh.creation.torus(0.8, 0.3)
    ring.apply_transform(trimesh.transformations.rotation_matrix(0.9, (1, 0.4, 0)))
    whole = make_mesh(ring.vertices + np.array([0.1, 0, 4]), ring.faces, MATT, ring.vertex_normals)
    halves = [
        replace(whole, faces=whole.faces[rows], face_material=whole.face_material[rows])
        for rows in np.array_split(np.arange(len(whole.faces)), 2)
    ]
    front = card(0.53, 4.1, x=0.7)
    back = replace(front, faces=front.faces[:, ::-1].copy(), normals=-front.normals)
    return [replace(mesh, vertices=mesh.vertices * np.float32(unit)) for mesh in (*halves, back)]


def color_at(layers, x, y, z):
    column, row = np.rint(CAMERA.project(np.array([x, y, z]))).astype(int)
    return layers.color[row, column, :3].astype(int)


@pytest.mark.parametrize(("unit", "window"), [(1, FRAME), (1e-3, (31, 20, 98, 61)), (1e4, FRAME)])
def test_masks_depths_and_light_agree(unit, window):
    ours, theirs = (
        r(still_life(unit), CAMERA, LAMPS, window) for r in (raster.render, opengl.render)
    )
    assert set(np.unique(theirs.surface)) == {0, 1, 2, 3}
    same = ours.surface == theirs.surface
    assert np.count_nonzero(~same) <= 3
    assert_allclose(theirs.depth[same], ours.depth[same], rtol=1e-3)
    assert np.median(np.abs(theirs.depth - ours.depth)[ours.depth > 0]) < 1e-5 * unit
    difference = np.abs(ours.color.astype(int) - theirs.color)
    assert difference[..., 3].mean() < 3
    assert difference[ours.color[..., 3] == 255, :3].mean() < 3


def test_an_outline_is_antialiased_without_a_dark_fringe():
    color = opengl.render(still_life(), CAMERA, AMBIENT, FRAME).color
    rim = (color[..., 3] > 0) & (color[..., 3] < 255)
    assert rim.sum() > 100
    assert_allclose(color[rim, :3], np.broadcast_to((203, 170, 124), (rim.sum(), 3)), atol=4)


@both
def test_a_texture_is_drawn_upright_in_its_own_colours(render):
    texels = np.array([[(255, 0, 0), (0, 200, 0)], [(0, 0, 128), (30, 30, 30)]], np.uint8)
    material = Material(texture=texels.repeat(7, axis=0).repeat(7, axis=1))
    layers = render([card(1, 3, material=material)], CAMERA, AMBIENT, FRAME)
    seen = [[color_at(layers, x, y, 3) for x in (-0.5, 0.5)] for y in (-0.5, 0.5)]
    assert_allclose(seen, texels, atol=2)


@both
def test_materials_and_vertex_colours_multiply(render):
    tinted = card(0.4, 3, -0.5, Material((0.5, 1, 1)), np.tile((1, 0.25, 0), (4, 1)))
    layers = render([join_meshes([tinted, card(0.4, 3, 0.5)])], CAMERA, AMBIENT, FRAME)
    assert_allclose(color_at(layers, -0.5, 0, 3), (188, 137, 0), atol=2)
    assert_allclose(color_at(layers, 0.5, 0, 3), (203, 170, 124), atol=2)


def test_a_shadow_falls_where_it_should_and_only_when_asked():
    # The key light is 0.6 across for 0.8 back: one unit behind the card, that is 0.75 to the left.
    meshes = [card(0.25, 3, x=0.3), card(50, 4)]
    plain = opengl.render(meshes, CAMERA, LAMPS, FRAME)
    shadowed = opengl.render(meshes, CAMERA, replace(LAMPS, shadows=True), FRAME)
    assert color_at(shadowed, -0.45, 0, 4)[0] < 0.6 * color_at(plain, -0.45, 0, 4)[0]
    for place in [(1.3, 0, 4), (-1.2, -1, 4), (0.3, 0, 3)]:
        assert_allclose(color_at(shadowed, *place), color_at(plain, *place), atol=2)


def test_a_smooth_surface_has_a_brighter_highlight():
    ring = still_life()[0]
    matt, glossy = (
        opengl.render(
            [replace(ring, materials=(replace(MATT, roughness=r),))], CAMERA, LAMPS, FRAME
        )
        for r in (1.0, 0.3)
    )
    assert glossy.color[..., 2].max() > matt.color[..., 2].max() + 50


def test_the_result_depends_on_neither_thread_nor_history():
    def draw(window=FRAME):
        return opengl.render(still_life(), CAMERA, replace(LAMPS, shadows=True), window).color

    first = draw()
    with ThreadPoolExecutor(2) as pool:
        _, elsewhere = pool.map(draw, [(0, 0, 20, 20), FRAME])
    draw((5, 5, 30, 80))
    assert_array_equal(elsewhere, first)
    assert_array_equal(draw(), first)  # The other threads' end has not taken the display down.


def test_a_mesh_without_faces_keeps_its_number():
    whole = card(1, 3)
    empty = replace(whole, faces=whole.faces[:0], face_material=whole.face_material[:0])
    assert opengl.render([empty, whole], CAMERA, LAMPS, FRAME).surface.max() == 2
    assert not opengl.render([empty], CAMERA, LAMPS, FRAME).color.any()


def test_without_opengl_the_error_gives_the_install_command():
    # With no driver for it to find, EGL is as it would be on a bare server.
    bare = {"PYOPENGL_PLATFORM": "egl", "__EGL_VENDOR_LIBRARY_FILENAMES": os.devnull}
    code = "from synth.render.opengl import check; check()"
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | bare, capture_output=True, text=True
    )
    assert "InputError" in done.stderr
    assert "apt-get install libegl1 libgl1-mesa-dri libgl1 libxrender1" in done.stderr
