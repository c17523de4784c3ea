"""A file's layer, arranged for restoring: which values are colours, which are missing, and which stay."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sparsight.cli.damage import Damage, check_mask_fits
from sparsight.io.originals.original import FileLayer, Original, as_stored


def _opaque(alpha: np.ndarray) -> float:
    return np.iinfo(alpha.dtype).max if alpha.dtype.kind in "iu" else 1


class Parts:
    """A copy of a layer, and views of it with the separate channels first and the samples last."""

    def __init__(self, layer: FileLayer, axes: str = "") -> None:
        self.layer, axes = replace(layer, values=layer.values.copy()), axes or layer.axes
        if layer.values.dtype.kind not in "fiub" or not layer.values.size or not axes:
            raise ValueError(f"Expected real numbers to restore, not {layer.describe()}.")
        self._order = sorted(range(len(axes)), key=lambda at: {"C": 0, "S": 2}.get(axes[at], 1))
        self._n_separate, self._has_samples = axes.count("C"), "S" in axes
        samples = self._arranged(self.layer.values)
        self.colours = samples[..., : samples.shape[-1] - layer.has_alpha]
        self.alpha: np.ndarray | None = samples[..., -1] if layer.has_alpha else None
        # What was never measured, or cannot be seen, takes no part in a restoration.
        self.absent = ~np.isfinite(self.colours) | (
            self.colours == layer.no_data if layer.no_data is not None else False
        )
        if self.alpha is not None:
            self.absent |= self.alpha[..., None] == 0

    def _arranged(self, values: np.ndarray) -> np.ndarray:
        return values.transpose(self._order) if self._has_samples else values.transpose(self._order)[..., None]

    def each(self) -> Iterator[tuple[int, ...]]:
        return np.ndindex(self.colours.shape[: self._n_separate])

    def gaps(self, original: Original, marks: Damage, mask: np.ndarray | None) -> np.ndarray:
        """What to fill. Once the user marks anything, what is absent from the file stays so."""
        if mask is None and marks.damage is None:
            erased = False if self.alpha is None else self.alpha[..., None] < _opaque(self.alpha) / 2
            return marks.grown(self.absent | erased)
        gaps = marks.painted(self.colours)
        if mask is not None and mask.shape == self.layer.values.shape and mask.ndim > 2:
            gaps = gaps | self._arranged(mask)[..., : gaps.shape[-1]]
        elif mask is not None:
            mask = as_stored(mask, original.appearance.orientation) if mask.ndim == 2 else mask
            if mask.shape != gaps.shape:
                check_mask_fits(mask, gaps.shape[:-1], original.path)
            gaps = gaps | (mask if mask.shape == gaps.shape else mask[..., None])
        return marks.grown(gaps)

    def make_opaque(self, gaps: np.ndarray) -> None:
        if self.alpha is not None:
            self.alpha[gaps[..., 0]] = _opaque(self.alpha)
