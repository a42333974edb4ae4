"""Packs weights as llama.cpp's Q4_K, which the gguf package can read but not write."""

import numpy as np
from numpy.typing import NDArray

BLOCK = 256
_GROUP, _STEPS, _SCALE_STEPS = 32, 15, 63

_Floats = NDArray[np.float32]


def q4_k(rows: _Floats) -> NDArray[np.uint8]:
    """Each weight becomes `scale * step - offset`, with a scale and an offset for each group of 32."""
    # One group in each column, since numpy is slow to reduce short rows.
    groups = np.ascontiguousarray(rows.reshape(-1, _GROUP).T)
    offsets = np.maximum(-groups.min(0), 0)
    scales = (groups.max(0) + offsets) / _STEPS
    # A least-squares line through the steps fits better than the one through the extremes.
    steps = _steps(groups, scales, offsets)
    centred = steps - steps.mean(0)
    scales = _ratio((centred * groups).sum(0), (centred * centred).sum(0))
    offsets = np.maximum(scales * steps.mean(0) - groups.mean(0), 0)
    (scale_unit, scale_bits, scales), (offset_unit, offset_bits, offsets) = map(_six_bits, (scales, offsets))
    pairs = _steps(groups, scales, offsets).astype(np.uint8).T.reshape(-1, 4, 2, _GROUP)
    parts = [
        scale_unit.view(np.uint8),
        offset_unit.view(np.uint8),
        scale_bits[:, :4] | (scale_bits[:, 4:] >> 4 << 6),
        offset_bits[:, :4] | (offset_bits[:, 4:] >> 4 << 6),
        (scale_bits[:, 4:] & 15) | (offset_bits[:, 4:] << 4),
        (pairs[:, :, 0] | (pairs[:, :, 1] << 4)).reshape(-1, BLOCK // 2),
    ]
    return np.concatenate(parts, axis=1, dtype=np.uint8).reshape(len(rows), -1)


def _steps(groups: _Floats, scales: _Floats, offsets: _Floats) -> _Floats:
    steps: _Floats = np.rint((groups + offsets) * _ratio(np.ones_like(scales), scales)).clip(0, _STEPS)
    return steps


def _six_bits(values: _Floats) -> tuple[NDArray[np.float16], NDArray[np.uint8], _Floats]:
    """For each block a unit and eight multiples of it, and the values that these stand for."""
    blocks = values.reshape(-1, BLOCK // _GROUP)
    unit = (blocks.max(1, keepdims=True) / _SCALE_STEPS).astype(np.float16)
    bits = np.rint(_ratio(blocks, unit.astype(np.float32))).clip(0, _SCALE_STEPS)
    return unit, bits.astype(np.uint8), (bits * unit).ravel()


def _ratio(above: _Floats, below: _Floats) -> _Floats:
    ratio: _Floats = np.divide(above, below, out=np.zeros_like(above), where=below > 0)
    return ratio
