"""Complex arrays as ILRMA's kernels take them: bins in tiles of eight, real and imaginary parts apart."""

import numpy as np

from neckband.core.arrays import Floats, Spectra

TILE = 8


def padded(bins: int) -> int:
    return -(-bins // TILE) * TILE


def tiled(values: Spectra) -> Floats:
    """(a, b, bin), a whole number of tiles → (tile, b, a, re/im, TILE)."""
    parts = values.view(np.float32).reshape(*values.shape[:2], -1, TILE, 2)
    tiles = np.empty((parts.shape[2], parts.shape[1], len(parts), 2, TILE), np.float32)
    for part in range(2):
        tiles[:, :, :, part] = parts[..., part].transpose(2, 1, 0, 3)
    return tiles


def untiled(tiles: Floats) -> Spectra:
    """The inverse of `tiled`."""
    values = np.empty((tiles.shape[2], tiles.shape[1], len(tiles), TILE), np.complex64)
    values.real, values.imag = tiles.transpose(3, 2, 1, 0, 4)
    return values.reshape(*values.shape[:2], -1)
