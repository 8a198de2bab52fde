"""Split samples by their background photo, so that a test image never shows a training scene."""

import numpy as np
from numpy.typing import NDArray

SPLITS = ("train", "val", "test")
_HELD_OUT_SHARE = 0.1  # of the photos, for each of val and test


def split_by_photo(photo_ids: NDArray[np.int64]) -> NDArray[np.uint8]:
    """Return each sample's index into `SPLITS`. With three photos or more, none is empty.

    The ids are hashes, so their order is already a shuffle, and the same one every time.
    """
    photos, photo_of_sample = np.unique(photo_ids, return_inverse=True)
    held_out = max(1, round(_HELD_OUT_SHARE * len(photos)))
    val, test = (held_out * (len(photos) > needed) for needed in (1, 2))
    sizes = [len(photos) - val - test, val, test]
    return np.repeat(np.arange(len(SPLITS), dtype=np.uint8), sizes)[photo_of_sample]
