"""What `denoise` and `inpaint` do with files: find them, check where the results go, and restore each part."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from sparsight import io
from sparsight._core.progress import track
from sparsight.cli.damage import Damage
from sparsight.cli.inputs import load_model
from sparsight.cli.layer_parts import Parts
from sparsight.cli.outputs import PICTURES, check_not_inputs, check_output, make_output_folder, say
from sparsight.cli.restore_options import RestoreOptions
from sparsight.coding import NoiseModel, inpaint
from sparsight.coding.layout import ChannelAxis, Layout
from sparsight.coding.patch_learning import patch_shape_of
from sparsight.coding.restoration.denoising import denoise_and_report
from sparsight.io.folders import files_under
from sparsight.io.originals.files import SIGNAL_SUFFIXES, best_suffix, check_can_hold, read_original, write_like
from sparsight.io.originals.original import FileLayer, Original
from sparsight.io.wording import count, made_unique


class Restorer:
    """One run of either command, with a saved dictionary or without."""

    def __init__(self, options: RestoreOptions, model_path: Path | None = None) -> None:
        self.options, self.model_path = options, model_path
        self.model = None if model_path is None else load_model(model_path, "SparseDictionary", options.jobs)
        self.patch = None if self.model is None else patch_shape_of(self.model)
        self.columns = options.columns.split(",") if options.columns else []

    def denoise(self, inputs: Sequence[Path], output: Path, noise: float | None) -> None:
        self._restore_files(inputs, output, None, False, lambda original: self._denoised(original, noise))

    def inpaint(self, inputs: Sequence[Path], output: Path, marks: Damage) -> None:
        mask = marks.read_mask()
        self._restore_files(inputs, output, marks.mask, True, lambda original: self._inpainted(original, marks, mask))

    def _restore_files(
        self,
        inputs: Sequence[Path],
        output: Path,
        mask: Path | None,
        exactly: bool,
        restore: Callable[[Original], list[FileLayer]],
    ) -> None:
        """Write each input's result to `output`, or under its own name in that folder."""
        paths = [path for source in inputs for path in self._files_in(source, mask)]
        if output.suffix and not output.is_dir():
            if len(paths) > 1:
                raise ValueError(f"There are {len(paths):,} files, so the output must be a folder, not {output}.")
            check_output(output, *paths, *inputs, mask, self.model_path, formats=(*PICTURES, *SIGNAL_SUFFIXES))
            targets = [output]
        else:
            targets = self._targets_in(output, paths, mask)
        with track("Restoring files", zip(paths, targets, strict=True), len(paths)) as pairs:
            for path, target in pairs:
                original = read_original(path, self.columns)
                check_can_hold(target, original, exactly)
                say(f"{path}: {original.describe()}")
                write_like(target, original, restore(original))
        say(f"Wrote {targets[0]}." if len(targets) == 1 else f"Wrote {count(len(targets), 'file')} in {output}.")

    def _files_in(self, source: Path, mask: Path | None) -> list[Path]:
        """A file; or a folder's images, sounds and arrays; or if it has none of those, its CSV files."""
        if not source.is_dir():
            is_list = (
                self.patch and len(self.patch.sides) > 1 and source.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx")
            )
            return list(dict.fromkeys(io.read_images(source).paths)) if is_list else [source]
        files = [path for path in files_under(source) if not (mask and path.samefile(mask))]
        found = [path for path in files if path.suffix.lower() in (".npy", ".wav") or io.holds_images(path)]
        if found := found or [path for path in files if path.suffix.lower() in (".csv", ".tsv")]:
            return found
        raise ValueError(f"There is nothing to restore in {source}. Name a folder of images, WAV, NumPy or CSV files.")

    def _targets_in(self, folder: Path, paths: list[Path], mask: Path | None) -> list[Path]:
        # This reads every file, so a bad one stops the command before any work.
        suffixes = [best_suffix(read_original(path, self.columns)) for path in paths]
        stems = made_unique([path.stem for path in paths])
        targets = [folder / f"{stem}{suffix}" for stem, suffix in zip(stems, suffixes, strict=True)]
        check_not_inputs(targets, [*paths, mask, self.model_path])
        if not self.options.overwrite and (existing := next(filter(Path.exists, targets), None)):
            raise ValueError(f"{existing} exists. Choose another folder, or give --overwrite to replace it.")
        make_output_folder(folder)
        return targets

    def _denoised(self, original: Original, noise: float | None) -> list[FileLayer]:
        found: list[NoiseModel] = []
        all_parts, stride, jobs = (
            [self._parts(layer) for layer in original.layers],
            self.options.stride,
            self.options.jobs,
        )
        for parts in all_parts:
            for part in parts.each():
                values, absent = parts.colours[part], parts.absent[part]
                if not absent.all():
                    given = self._for_model(np.ma.masked_array(values, absent))
                    result = denoise_and_report(given, self.model, noise, stride, -1, jobs, found.append)
                    np.copyto(values, _from_model(result, values), where=~absent)
        if noise is None and found:
            found.sort(key=lambda model: model.deviation.max())
            others = f" in the quietest of {len(found):,} parts, and {found[-1].describe()} in the noisiest"
            say(f"{original.path}: the noise is {found[0].describe()}{others if len(found) > 1 else ''}.")
        return [parts.layer for parts in all_parts]

    def _inpainted(self, original: Original, marks: Damage, mask: np.ndarray | None) -> list[FileLayer]:
        all_parts, stride, jobs = (
            [self._parts(layer) for layer in original.layers],
            self.options.stride,
            self.options.jobs,
        )
        all_gaps = [parts.gaps(original, marks, mask) for parts in all_parts]
        if not (share := sum(map(np.count_nonzero, all_gaps)) / sum(gaps.size for gaps in all_gaps)):
            raise ValueError(
                f"Nothing in {original.path} is marked as missing. Give a --mask that is white on the damage, name the "
                "damage's colour or value with --damage, or erase it so that it is transparent, empty or NaN."
            )
        say(f"{original.path}: {share:.2%} of the values are missing.")
        for parts, gaps in zip(all_parts, all_gaps, strict=True):
            for part in [part for part in parts.each() if gaps[part].any()]:
                values = parts.colours[part]
                given = self._for_model(np.ma.masked_array(values, gaps[part] | parts.absent[part]))
                result = inpaint(given, self.model, None, stride, channel_axis=-1, n_jobs=jobs)
                np.copyto(values, _from_model(result, values), where=gaps[part])
            if mask is None and marks.damage is None:
                parts.make_opaque(gaps)
        return [parts.layer for parts in all_parts]

    def _parts(self, layer: FileLayer) -> Parts:
        given = _channel_axis(self.options.channel_axis)
        if layer.axes:
            if given != "auto":
                raise ValueError("--channel-axis is for NumPy arrays. Other files say what their axes are.")
            return Parts(layer)
        axis = Layout.of(layer.values.shape, given, self.patch).channel_axis
        return Parts(layer, "".join("S" if at == axis else "Q" for at in range(layer.values.ndim)))

    def _for_model(self, values: np.ndarray) -> np.ndarray:
        """A grey picture is given to a colour dictionary as a colour one."""
        return values.repeat(self.patch.channels, axis=-1) if self.patch and values.shape[-1] == 1 else values


def _from_model(result: np.ndarray, values: np.ndarray) -> np.ndarray:
    return result if result.shape == values.shape else np.median(result, axis=-1, keepdims=True).astype(values.dtype)


def _channel_axis(text: str) -> ChannelAxis:
    if text.removeprefix("-").isdecimal():
        return int(text)
    if text.lower() not in ("auto", "none"):
        raise ValueError(f"--channel-axis is auto, none or the number of an axis, not {text}.")
    return "auto" if text.lower() == "auto" else None
