"""The file that holds a trained model: a NumPy archive of half-precision weights, with a description in JSON."""

import io
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from neckband.core.arrays import Floats


def pack_weights(weights: Mapping[str, Floats], description: Mapping[str, Any]) -> bytes:
    halves: dict[str, Any] = {name: values.astype(np.float16) for name, values in weights.items()}
    np.savez(file := io.BytesIO(), description=json.dumps(description).encode(), **halves)
    return file.getvalue()


def unpack_weights(data: bytes) -> tuple[dict[str, Floats], dict[str, Any]]:
    arrays = dict(np.load(io.BytesIO(data)))
    description = json.loads(arrays.pop("description").item())
    return {name: values.astype(np.float32) for name, values in arrays.items()}, description
