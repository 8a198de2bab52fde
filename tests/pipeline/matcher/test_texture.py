import numpy as np
from skimage import data

from pipeline.matcher.edges import find_edges
from pipeline.matcher.texture import drop_texture


def test_it_keeps_what_the_definition_says():
    edges = find_edges(data.astronaut()[:91, 150:271], 5, 12)
    near = np.logical_and(*(abs(at[:, None] // 4 - at // 4) <= 1 for at in (edges.x, edges.y)))
    expected = near @ edges.strengths <= 2.5 * 12 * edges.strengths
    kept = drop_texture(edges, 2.5)
    assert 0.2 < expected.mean() < 0.8
    for name in ("x", "y", "orientations", "strengths"):
        assert np.array_equal(getattr(kept, name), getattr(edges, name)[expected])


def test_a_faint_line_outlives_strong_texture():
    image = np.full((60, 120, 3), 100, np.uint8)
    image[:, :50] = np.random.default_rng(0).integers(0, 256, (60, 50, 3))
    image[:, 90:] = 120
    edges = find_edges(image, 8, 16)
    kept = drop_texture(edges, 2.5)
    assert (kept.x > 80).sum() == 60
    assert (kept.x < 45).sum() < (edges.x < 45).sum() / 5
