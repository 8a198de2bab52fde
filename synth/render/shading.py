"""Light and texture for the `raster` renderer.

The values at the samples are gathered into rows first, so that the lighting vectorises.
"""

import numpy as np
from numpy.typing import NDArray

from synth.kernels import finite_kernel, kernel, kernel_step
from synth.render.samples import FACE, X, Y
from synth.scalars import float32, uint64

Floats = NDArray[np.float32]

# The rows of a surface: where it is, its normal, its albedo before texturing, and the rest.
POINT, NORMAL, ALBEDO, UV, ROUGHNESS, METALLIC, ROWS = 0, 3, 6, 9, 11, 12, 13


@kernel_step
def _mix(values: Floats, i: int, j: int, k: int, a: float, b: float, c: float, axis: int) -> float:
    return a * values[i, axis] + b * values[j, axis] + c * values[k, axis]


@finite_kernel
def interpolate(
    samples: NDArray[np.int32],
    screen: NDArray[np.float64],
    faces: NDArray[np.int32],
    normals: Floats,
    colors: Floats,
    uv: Floats,
    face_material: NDArray[np.int32],
    materials: Floats,
    lens: tuple[float, float, float, float],
    surface: Floats,
) -> None:
    """Fill in the (ROWS, n) surface at each sample.

    `materials` has red, green, blue, roughness and metallic, and `lens` is fx, fy, cx and cy. With
    an empty `uv`, the surface's is left unset.
    """
    fx, fy, cx, cy = lens
    for s in range(len(samples)):
        face, x, y = uint64(samples[s, FACE]), samples[s, X] * 0.5, samples[s, Y] * 0.5
        i, j, k = uint64(faces[face, 0]), uint64(faces[face, 1]), uint64(faces[face, 2])
        xi, yi, xj, yj = screen[i, 0] - x, screen[i, 1] - y, screen[j, 0] - x, screen[j, 1] - y
        xk, yk = screen[k, 0] - x, screen[k, 1] - y
        # Barycentric weights, corrected for perspective.
        wi, wj, wk = abs(xj * yk - xk * yj) + 1e-30, abs(xk * yi - xi * yk), abs(xi * yj - xj * yi)
        whole = 1 / (wi * screen[i, 2] + wj * screen[j, 2] + wk * screen[k, 2])
        a, b = float32(wi * screen[i, 2] * whole), float32(wj * screen[j, 2] * whole)
        c, z = float32(1) - a - b, (wi + wj + wk) * whole
        surface[POINT, s], surface[POINT + 1, s] = (x - cx) / fx * z, (y - cy) / fy * z
        surface[POINT + 2, s] = z
        m = uint64(face_material[face])
        for axis in range(3):
            surface[NORMAL + axis, s] = _mix(normals, i, j, k, a, b, c, axis)
            surface[ALBEDO + axis, s] = materials[m, axis] * _mix(colors, i, j, k, a, b, c, axis)
        surface[ROUGHNESS, s], surface[METALLIC, s] = materials[m, 3], materials[m, 4]
        if len(uv):
            for axis in range(2):
                surface[UV + axis, s] = _mix(uv, i, j, k, a, b, c, axis)


def illuminate(
    surface: Floats, ambient: Floats, directions: Floats, lights: Floats, key_shares: Floats
) -> Floats:
    """Return the (3, n) linear light that leaves a surface.

    The lighting is Lambert's, plus a Blinn-Phong highlight in Schlick's rational form.
    """
    count = surface.shape[1]
    lit, work = np.empty((3, count), np.float32), np.empty((4, count), np.float32)
    _light(surface, ambient, directions, lights, key_shares, work, lit)
    return lit


@finite_kernel
def _light(
    surface: Floats,
    ambient: Floats,
    directions: Floats,
    lights: Floats,
    key_shares: Floats,
    work: Floats,
    lit: Floats,
) -> None:
    """Each loop touches few rows, or the compiler would give up on proving them apart."""
    count, zero, half, one = surface.shape[1], float32(0), float32(0.5), float32(1)
    px, py, pz = surface[POINT], surface[POINT + 1], surface[POINT + 2]
    nx, ny, nz = surface[NORMAL], surface[NORMAL + 1], surface[NORMAL + 2]
    roughness, metallic = surface[ROUGHNESS], surface[METALLIC]
    units, sharpness, shine, shares = work[0], work[1], work[2], work[3]
    for s in range(count):
        unit = one / np.sqrt(nx[s] * nx[s] + ny[s] * ny[s] + nz[s] * nz[s] + float32(1e-30))
        back = (nx[s] * px[s] + ny[s] * py[s] + nz[s] * pz[s]) * unit > float32(0.3) * pz[s]
        units[s] = -unit if back else unit
    for s in range(count):
        squared = max(roughness[s], float32(0.2)) * max(roughness[s], float32(0.2))
        sharpness[s], shine[s] = float32(2) / (squared * squared), zero

    for channel in range(3):
        lit[channel] = ambient[channel]
    for light in range(len(lights)):
        lx, ly, lz = directions[light, 0], directions[light, 1], directions[light, 2]
        spread, power = one / (float32(2.001) - float32(2) * lz), lights[light, 1]
        for s in range(count):
            shares[s] = max((nx[s] * lx + ny[s] * ly + nz[s] * lz) * units[s], zero)
        for s in range(count):
            rise = max(shares[s] - nz[s] * units[s], zero)
            halfway = min(rise * rise * spread, one)
            lobe = halfway / (halfway + (one - halfway) * sharpness[s] * float32(0.25))
            shares[s] *= key_shares[s] if light == 0 else one
            shine[s] += shares[s] * power * lobe * lobe * (sharpness[s] + float32(2)) / float32(8)
        for channel in range(3):
            row, color = lit[channel], lights[light, channel]
            for s in range(count):
                row[s] += shares[s] * color
    for channel in range(3):
        row, albedo = lit[channel], surface[ALBEDO + channel]
        for s in range(count):
            tinted = row[s] + half * metallic[s] * (shine[s] - row[s])
            row[s] = albedo[s] * tinted + float32(0.04) * shine[s]


@kernel
def apply_texture(
    surface: Floats,
    samples: NDArray[np.int32],
    face_material: NDArray[np.int32],
    material: int,
    texture: NDArray[np.uint8],
    linear_of_byte: Floats,
) -> None:
    """Multiply the albedo of one material's samples by its texture, read bilinearly."""
    height, width = texture.shape[:2]
    for s in range(len(samples)):
        if face_material[samples[s, FACE]] != material:
            continue
        u, v = surface[UV, s] * width - 0.5, surface[UV + 1, s] * height - 0.5
        column, row = int(np.floor(u)), int(np.floor(v))
        u, v = u - column, v - row
        left, top = column % width, row % height
        right, low = (left + 1) * (left + 1 < width), (top + 1) * (top + 1 < height)
        for c in range(3):
            above = texture[top, left, c] * (1 - u) + texture[top, right, c] * u
            below = texture[low, left, c] * (1 - u) + texture[low, right, c] * u
            surface[ALBEDO + c, s] *= linear_of_byte[int(above * (1 - v) + below * v + 0.5) & 255]
