"""`weights.npz`, whose shapes are checked before any of it is loaded."""

import math
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from iliad_cls.common.errors import format_truncated_list
from iliad_cls.model.base import Shape


def read_shapes(path: Path) -> dict[str, Shape]:
    """Return each array's shape from its header. Reject arrays that exceed the file's size."""
    shapes: dict[str, Shape] = {}
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > path.stat().st_size:
            raise ValueError("its arrays are compressed")
        for member in archive.infolist():
            with archive.open(member) as stream:
                if npy.read_magic(stream) == (1, 0):
                    shape, _, dtype = npy.read_array_header_1_0(stream)
                else:
                    shape, _, dtype = npy.read_array_header_2_0(stream)
            if dtype.kind not in "iuf" or math.prod(shape) * dtype.itemsize > member.file_size:
                raise ValueError(f"{member.filename} is truncated or not numeric")
            shapes[member.filename.removesuffix(".npy")] = shape
    return shapes


def load_arrays(
    path: Path, stored_shapes: Mapping[str, Shape], expected_shapes: Mapping[str, Shape]
) -> dict[str, np.ndarray]:
    """Load all arrays. Raise `ValueError` if the shapes differ or a value is not finite."""
    all_keys = sorted({*stored_shapes, *expected_shapes})
    mismatches = [key for key in all_keys if stored_shapes.get(key) != expected_shapes.get(key)]
    if mismatches:
        raise ValueError(
            f"missing, unexpected or misshapen: {format_truncated_list(mismatches, 2)}"
        )
    with np.load(path, allow_pickle=False) as archive:
        arrays = dict(archive)
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("an array contains NaN or infinity")
    return arrays
