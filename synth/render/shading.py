"""Light, shadow and texture for the `raster` renderer."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from synth.model.model import Mesh
from synth.render.coverage import rasterize
from synth.render.layers import Lighting

Floats = NDArray[np.float32]

_SHADOW_SIDE = 64  # Coarse, so that shadows are soft.


def shadow_map(scene: Mesh, subject: Mesh, lighting: Lighting) -> tuple[Floats, Floats]:
    """Return the scene's height toward the first light around `subject`, and the way into it.

    The second array is (3, 4): it takes a point in the camera's frame to column, row and height,
    all in the map's cells. Without shadows the map is empty.
    """
    if not (lighting.shadows and len(lighting.directions) and len(subject.faces)):
        return np.zeros((0, 0), np.float32), np.zeros((3, 4), np.float32)
    toward = lighting.directions[0].astype(np.float64)
    into = _light_frame(subject.vertices, subject.faces, toward)
    screen = scene.vertices @ into[:, :3].T + into[:, 3]
    return rasterize(screen, scene.faces, _SHADOW_SIDE, _SHADOW_SIDE, 0.0)[1], np.float32(into)


@njit(nogil=True, cache=True)
def _light_frame(
    vertices: Floats, faces: NDArray[np.int32], toward: NDArray[np.float64]
) -> NDArray[np.float64]:
    into = np.zeros((3, 4))
    x, y, z = toward[0], toward[1], toward[2]
    if abs(y) < 0.9:
        into[0, 0], into[0, 2] = z / np.hypot(x, z), -x / np.hypot(x, z)
    else:
        into[0, 1], into[0, 2] = z / np.hypot(y, z), -y / np.hypot(y, z)
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        into[1, i] = toward[j] * into[0, k] - toward[k] * into[0, j]
        into[2, i] = toward[i]
    low, high = np.full(3, np.inf), np.full(3, -np.inf)
    for face in range(len(faces)):
        x, y, z = vertices[faces[face, 0]]
        for i in range(3):
            along = into[i, 0] * x + into[i, 1] * y + into[i, 2] * z
            low[i], high[i] = min(low[i], along), max(high[i], along)
    cells = 0.9 * _SHADOW_SIDE / max(high[0] - low[0], high[1] - low[1], 1e-12)
    for i in range(3):
        for j in range(3):
            into[i, j] *= cells
        into[i, 3] = (_SHADOW_SIDE / 2 if i < 2 else 1000) - cells * (low[i] + high[i]) / 2
    return into


@njit(inline="always")
def _mix(values: Floats, i: int, j: int, k: int, a: float, b: float, c: float, axis: int) -> float:
    return a * values[i, axis] + b * values[j, axis] + c * values[k, axis]


@njit(inline="always")
def _unshadowed(heights: Floats, into: Floats, x: float, y: float, z: float) -> float:
    """Return the share of the first light that reaches a point."""
    u = into[0, 0] * x + into[0, 1] * y + into[0, 2] * z + into[0, 3]
    v = into[1, 0] * x + into[1, 1] * y + into[1, 2] * z + into[1, 3]
    if not (0 <= u < len(heights) - 1 and 0 <= v < len(heights) - 1):
        return 1.0
    # The margin keeps a slanted surface from shadowing itself.
    height = into[2, 0] * x + into[2, 1] * y + into[2, 2] * z + into[2, 3] + 3.5
    column, row = int(u), int(v)
    share = 0.0
    for dy in range(2):
        for dx in range(2):
            weight = (1 - abs(u - column - dx)) * (1 - abs(v - row - dy))
            share += weight * min(max((height - heights[row + dy, column + dx]) * 0.5, 0.0), 1.0)
    return share


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def light_samples(
    samples: NDArray[np.int32],
    places: Floats,
    screen: NDArray[np.float64],
    vertices: Floats,
    faces: NDArray[np.int32],
    normals: Floats,
    colors: Floats,
    vertex_uv: Floats,
    face_material: NDArray[np.int32],
    surfaces: Floats,
    ambient: Floats,
    directions: Floats,
    lights: Floats,
    heights: Floats,
    into: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Return each sample's matt colour before texturing, its highlight and its uv.

    `surfaces` has red, green, blue, roughness and metallic for each material. The lighting is
    Lambert's, plus a Blinn-Phong highlight in Schlick's rational form.
    """
    matt = np.empty((len(samples), 3), np.float32)
    gloss = np.empty((len(samples), 3), np.float32)
    uv = np.empty((len(samples), 2), np.float32)
    for s in range(len(samples)):
        face = samples[s, 2]
        i, j, k = faces[face, 0], faces[face, 1], faces[face, 2]
        xi, yi = screen[i, 0] - places[s, 0], screen[i, 1] - places[s, 1]
        xj, yj = screen[j, 0] - places[s, 0], screen[j, 1] - places[s, 1]
        xk, yk = screen[k, 0] - places[s, 0], screen[k, 1] - places[s, 1]
        # Barycentric weights, corrected for perspective.
        a = abs(xj * yk - xk * yj) * screen[i, 2] + 1e-30
        b = abs(xk * yi - xi * yk) * screen[j, 2]
        c = abs(xi * yj - xj * yi) * screen[k, 2]
        whole = 1 / (a + b + c)
        a, b, c = a * whole, b * whole, c * whole
        x = _mix(vertices, i, j, k, a, b, c, 0)
        y = _mix(vertices, i, j, k, a, b, c, 1)
        z = _mix(vertices, i, j, k, a, b, c, 2)
        nx = _mix(normals, i, j, k, a, b, c, 0)
        ny = _mix(normals, i, j, k, a, b, c, 1)
        nz = _mix(normals, i, j, k, a, b, c, 2)
        unit = 1 / np.sqrt(nx * nx + ny * ny + nz * nz + 1e-30)
        if (nx * x + ny * y + nz * z) * unit > 0.3 * z:  # The back of a surface.
            unit = -unit
        nx, ny, nz = nx * unit, ny * unit, nz * unit

        material = face_material[face]
        rough, metal = max(surfaces[material, 3], 0.2), surfaces[material, 4]
        sharpness = 2 / rough**4
        red, green, blue = ambient[0] + 0.0, ambient[1] + 0.0, ambient[2] + 0.0
        shine = 0.0
        for light in range(len(lights)):
            lx, ly, lz = directions[light, 0], directions[light, 1], directions[light, 2]
            cosine = nx * lx + ny * ly + nz * lz
            if cosine <= 0:
                continue
            share = cosine * (_unshadowed(heights, into, x, y, z) if light == 0 else 1.0)
            red += share * lights[light, 0]
            green += share * lights[light, 1]
            blue += share * lights[light, 2]
            halfway = min(max(cosine - nz, 0.0) ** 2 / (2.001 - 2 * lz), 1.0)
            lobe = halfway / (halfway + (1 - halfway) * sharpness * 0.25)
            shine += share * lights[light, 1] * lobe * lobe
        shine *= (sharpness + 2) / 8
        for channel, lit in enumerate((red, green, blue)):
            albedo = surfaces[material, channel] * _mix(colors, i, j, k, a, b, c, channel)
            matt[s, channel] = albedo * (lit * (1 - 0.5 * metal) + 0.5 * metal * shine)
            gloss[s, channel] = 0.04 * shine
        uv[s, 0] = _mix(vertex_uv, i, j, k, a, b, c, 0)
        uv[s, 1] = _mix(vertex_uv, i, j, k, a, b, c, 1)
    return matt, gloss, uv


@njit(nogil=True, cache=True)
def apply_texture(
    matt: Floats,
    uv: Floats,
    samples: NDArray[np.int32],
    face_material: NDArray[np.int32],
    material: int,
    texture: NDArray[np.uint8],
    linear_of_byte: Floats,
) -> None:
    """Multiply the samples of one material by its texture, read bilinearly."""
    height, width = texture.shape[:2]
    for s in range(len(samples)):
        if face_material[samples[s, 2]] != material:
            continue
        u, v = uv[s, 0] * width - 0.5, uv[s, 1] * height - 0.5
        column, row = int(np.floor(u)), int(np.floor(v))
        u, v = u - column, v - row
        left, right, top, low = (
            column % width,
            (column + 1) % width,
            row % height,
            (row + 1) % height,
        )
        for c in range(3):
            above = texture[top, left, c] * (1 - u) + texture[top, right, c] * u
            below = texture[low, left, c] * (1 - u) + texture[low, right, c] * u
            matt[s, c] *= linear_of_byte[int(above * (1 - v) + below * v + 0.5) & 255]


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def hollows(depth: Floats, reach: int, focal: float) -> Floats:
    """Return the share of light that each pixel keeps, given what stands in front around it.

    Neighbours `reach` pixels away are taken in opposite pairs, so a plain slope loses nothing.
    """
    height, width = depth.shape
    kept = np.ones((height, width), np.float32)
    if reach == 0:
        return kept
    slant = max(round(reach * 0.5), 1)
    for y in range(reach, height - reach):
        for x in range(reach, width - reach):
            z = depth[y, x]
            if z == 0:
                continue
            per_depth = focal / (z * reach)
            lost = 0.0
            for dx, dy in ((reach, 0), (0, reach), (slant, slant), (slant, -slant)):
                one, other = depth[y + dy, x + dx], depth[y - dy, x - dx]
                if one > 0 and other > 0:
                    rise = max((z - one) * per_depth, -1.0) + max((z - other) * per_depth, -1.0)
                    lost += min(max(rise * 0.5, 0.0), 1.0)
            kept[y, x] = 1 - 0.17 * lost
    return kept
