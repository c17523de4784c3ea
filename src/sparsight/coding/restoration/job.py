"""What denoising and inpainting share: a user's data goes in as pages of floats, and comes back as it was given."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparsight._core.checks import require
from sparsight._core.compute.rows import spread_rows
from sparsight._core.compute.runner import Runner
from sparsight._core.frames import as_pandas, is_frame, like_frame
from sparsight._core.parameters import JOBS, check_parameters
from sparsight._core.progress import track
from sparsight.coding.dictionary import SparseDictionary
from sparsight.coding.layout import ChannelAxis, Layout, as_values
from sparsight.coding.patch_learning import DEFAULT_SIDES, patch_shape_of
from sparsight.coding.patches import Box, PatchShape, extremes

_BLOCK_VALUES = 1 << 22  # the working copies are those of a block, however large the data
_MARGINS = {1: 1024, 2: 32, 3: 6}
_LEAST_LIKENESS = 0.4  # of neighbouring slices' shapes, for them to be a volume and not a pile of pictures
_SHAPE_CELL = 4


@dataclass(frozen=True)
class Job:
    """A checked call."""

    given: Any
    values: np.ndarray
    gaps: np.ndarray
    layout: Layout
    model: SparseDictionary | None
    stride: int | None
    n_jobs: int | None

    @classmethod
    def of(
        cls,
        data: Any,
        model: SparseDictionary | None,
        stride: int | None,
        channel_axis: ChannelAxis,
        n_jobs: int | None,
        mask: Any = None,
        as_volume: bool = False,
    ) -> "Job":
        check_parameters({"n_jobs": JOBS}, {"n_jobs": n_jobs}, "a restoration")
        values, patch = as_values(data), None if model is None else patch_shape_of(model)
        layout = Layout.of(values.shape, 1 if is_frame(data) and channel_axis == "auto" else channel_axis, patch)
        gaps = np.isnan(values) if mask is None else np.isnan(values) | _marked(mask, layout)
        may_be_a_pile = patch is None and len(layout.size) == 3 and not as_volume
        if may_be_a_pile and not _is_volume(layout.pages(values)[0], layout.pages(gaps)[0]):
            layout = replace(layout, size=layout.size[1:])
        elif may_be_a_pile:
            layout = layout.with_thin_stack_as_channels()
        (patch or PatchShape(DEFAULT_SIDES[len(layout.size)], 1)).check_stride(stride)
        stored = np.ma.getdata(data) if np.ma.isMaskedArray(data) else values
        return cls(data, stored, gaps, layout, model, stride, n_jobs or (model and model.n_jobs) or None)

    def run(self, description: str, restore: Callable[[Runner, np.ndarray], np.ndarray]) -> Any:
        """Apply `restore` to each page, which has NaN in its gaps. Values that it does not change stay exact."""
        pages, gaps = self.layout.pages(np.array(self.values, order="C")), self.layout.pages(self.gaps)
        axes = tuple(range(1, pages.ndim - 1))
        require(not gaps.all(axis=axes).any(), "Every pixel is missing. The mask must mark only the damage.")
        with Runner(self.n_jobs) as runner, track(description, zip(pages, gaps, strict=True), len(pages)) as each:
            for page, own_gaps in each:
                floats = page.astype(np.result_type(page.dtype, np.float32).newbyteorder("="))
                floats[own_gaps] = np.nan
                restored = np.clip(restore(runner, floats), *extremes(floats))
                np.copyto(page, restored if page.dtype.kind == "f" else np.rint(restored), "unsafe", restored != floats)
        return self._like_given(self.layout.original(pages))

    def _like_given(self, result: np.ndarray) -> Any:
        if is_frame(self.given):
            frame = as_pandas(self.given)
            numbers = type(frame)(result, frame.index, frame.columns)
            for place, dtype in enumerate(frame.dtypes):
                if dtype.kind in "iuf":
                    column = numbers.iloc[:, place]
                    numbers.isetitem(place, (column if dtype.kind == "f" else column.round()).astype(dtype))
            return like_frame(numbers, self.given)
        if hasattr(self.given, "to_frame") and hasattr(self.given, "index"):  # a pandas Series
            return type(self.given)(result, self.given.index, name=self.given.name)
        return result


def _marked(mask: Any, layout: Layout) -> np.ndarray:
    marked, shape, axis = np.asarray(mask), layout.shape, layout.channel_axis
    require(marked.dtype.kind in "fiub", f"The mask must hold numbers or booleans, not {marked.dtype}.")
    if marked.shape == shape:
        return marked != 0
    sides = shape if axis is None else shape[:axis] + shape[axis + 1 :]
    require(
        marked.shape == sides or (marked.ndim > 1 and marked.shape == sides[-marked.ndim :]),
        f"The mask has the shape {marked.shape}, not {sides}.",
    )
    spread = np.broadcast_to(marked != 0, sides)
    return spread if axis is None else np.expand_dims(spread, axis)


def _is_volume(stack: np.ndarray, gaps: np.ndarray) -> bool:
    """Whether neighbouring slices show the same shapes, or too little to tell."""
    height, width = (side // _SHAPE_CELL for side in stack.shape[1:3])
    if min(height, width) < _SHAPE_CELL:
        return True
    firsts = spread_rows(len(stack) - 1, 8, 0)
    chosen = np.s_[np.stack([firsts, firsts + 1]), : height * _SHAPE_CELL, : width * _SHAPE_CELL]
    pairs = np.where(gaps[chosen], np.nan, stack[chosen].astype(np.float64))
    cells = pairs.reshape(2, len(firsts), height, _SHAPE_CELL, width, _SHAPE_CELL, -1)
    # Cells are compared with their neighbours, less the share of that which the noise within them accounts for.
    edges = np.diff(cells.mean(axis=(3, 5)), axis=3)
    grain = np.diff(np.diff(cells, axis=3), axis=5) ** 2 / (2 * _SHAPE_CELL**2)
    if not (known := np.isfinite(edges).all(axis=0)).any():
        return True
    shared, own = np.mean(edges[0][known] * edges[1][known]), np.mean(edges[:, known] ** 2)
    return bool(shared >= _LEAST_LIKENESS * (own - 1.1 * np.nanmean(grain)))


def blocks_of(shape: tuple[int, ...]) -> Iterator[tuple[Box, Box]]:
    """Overlapping boxes that cover planes of this shape, each with the part of itself that it answers for."""
    size, margin = shape[:-1], _MARGINS[len(shape) - 1]
    n_parts = [1] * len(size)
    while (
        math.prod(sides := [math.ceil(n / parts) for n, parts in zip(size, n_parts, strict=True)]) * shape[-1]
        > _BLOCK_VALUES
    ):
        n_parts[int(np.argmax(sides))] += 1
    spans = [
        itertools.pairwise([n * at // parts for at in range(parts + 1)]) for n, parts in zip(size, n_parts, strict=True)
    ]
    for block in itertools.product(*spans):
        outer = tuple(slice(max(0, start - margin), stop + margin) for start, stop in block)
        yield (
            outer,
            tuple(slice(start - box.start, stop - box.start) for (start, stop), box in zip(block, outer, strict=True)),
        )
