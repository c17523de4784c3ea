"""Denoising and inpainting beside BM3D and the usual filters: `python -m benchmarks.restoration [section ...]`.

Ours always runs with its defaults, learns from its input and is not told the noise. Times are CPU seconds on one core,
except in `sizes`. Needs the `bench` extra, and `restoration/` in the folder that SPARSIGHT_DATA names.
"""

import os
import time
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from scipy import ndimage, signal
from scipy.interpolate import CubicSpline, PchipInterpolator
from skimage import data as photographs
from skimage.restoration import denoise_nl_means, denoise_wavelet, inpaint_biharmonic
from threadpoolctl import threadpool_limits

from benchmarks.harness import print_table, run_sections, timed, with_extra_memory
from sparsight import coding

# The defaults were tuned on the rows and samples before these, so no figure includes them.
CONFOCAL_TEST = np.s_[128:]
ECG_TEST = np.s_[5400:]
cpu = partial(timed, clock=time.process_time)
denoise, inpaint = (partial(restore, n_jobs=1) for restore in (coding.denoise, coding.inpaint))


def folder():
    return Path(os.environ["SPARSIGHT_DATA"]) / "restoration"


def psnr(image, clean):
    return 10 * np.log10(255**2 / np.mean((np.clip(image, 0, 255) - clean.astype(float)) ** 2))


def rms(error):
    return float(np.sqrt(np.mean(np.square(error))))


def bm3d(noisy, deviation):
    """The authors' package with its usual profile, on one thread."""
    import bm3d as peer

    profile = peer.BM3DProfile()
    profile.num_threads = 1
    return 255 * (peer.bm3d if noisy.ndim == 2 else peer.bm3d_rgb)(noisy / 255, deviation / 255, profile)


def compile_kernels():
    denoise(inpaint(np.random.default_rng(0).random((60, 60)), mask=np.eye(60)))


def pictures():
    compile_kernels()
    random, rows = np.random.default_rng(0), []
    for name, part in (("Set12, grey", "set12"), ("Kodak, colour", "kodak")):
        cleans = [np.asarray(Image.open(path), np.float32) for path in sorted((folder() / part).glob("*.png"))]
        for deviation in (15, 25, 50):
            results = []
            for clean in cleans:
                noisy = clean + deviation * random.standard_normal(clean.shape, np.float32)
                both = cpu(partial(denoise, noisy)), cpu(partial(bm3d, noisy, deviation))
                results.append([(psnr(image, clean), seconds) for seconds, image in both])
            (ours, our_time), (theirs, their_time) = np.mean(results, axis=0)
            wins = f"{sum(own[0] > other[0] for own, other in results)} of {len(cleans)}"
            times = f"{our_time:.2f}", f"{their_time:.2f}", f"{their_time / our_time:.1f}x"
            rows.append([name, deviation, f"{ours:.2f}", f"{theirs:.2f}", wins, *times])
    header = ["Pictures", "σ", "Ours, dB", "BM3D, dB", "Pictures won", "Our seconds", "BM3D's", "Speed-up"]
    print_table("White noise on photographs", header, rows)


def confocal():
    compile_kernels()
    names = sorted(path.name.removesuffix("-noisy.tif") for path in (folder() / "confocal").glob("*-noisy.tif"))
    noisy, clean = (
        [tifffile.imread(folder() / "confocal" / f"{name}-{kind}.tif")[CONFOCAL_TEST].astype(float) for name in names]
        for kind in ("noisy", "clean")
    )

    def after_root(restore):
        """Squaring a mean of roots loses light, so the mean is put back, which helps the peers."""

        def restore_root(image, strength):
            squared = restore(np.sqrt(image), strength) ** 2
            return squared * image.mean() / squared.mean()

        return restore_root

    def non_local_means(image, strength):
        return denoise_nl_means(image, 7, 11, strength, preserve_range=True)

    methods = {
        "Ours": (lambda image, _: denoise(image), ["default"]),
        "Gaussian blur": (ndimage.gaussian_filter, [0.9, 1.0, 1.1, 1.2, 1.3, 1.5]),
        "Non-local means after a square root": (after_root(non_local_means), [0.6, 0.8, 1.0, 1.3]),
        "BM3D after a square root": (after_root(bm3d), [1.6, 2.1, 2.8]),
    }
    before = list(map(psnr, noisy, clean))
    rows = [["The noisy picture", "", *(f"{score:.2f}" for score in (*before, np.mean(before))), ""]]
    for name, (restore, settings) in methods.items():
        runs = [cpu(lambda: [restore(image, setting) for image in noisy]) for setting in settings]  # noqa: B023
        scores = [list(map(psnr, images, clean)) for _, images in runs]
        best = int(np.argmax(np.mean(scores, axis=1)))
        figures = (f"{score:.2f}" for score in (*scores[best], np.mean(scores[best]), runs[best][0] / len(names)))
        rows.append(
            [name, f"{settings[best]}" + (f" of {settings[0]} to {settings[-1]}" if settings[1:] else ""), *figures]
        )
    print_table("Real confocal pictures", ["Method", "Best setting", *names, "Mean, dB", "Seconds"], rows)


def electrocardiogram():
    return np.loadtxt(folder() / "ecg.csv", delimiter=",", skiprows=1)[ECG_TEST]


def ecg():
    compile_kernels()
    leads, rows = electrocardiogram(), []
    noisy_leads = leads + np.random.default_rng(0).normal(0, 0.1, leads.shape)
    for name, columns in (("Both leads", np.s_[:]), ("MLII alone", np.s_[:1]), ("V5 alone", np.s_[1:])):
        clean, noisy = leads[:, columns], noisy_leads[:, columns]
        low_pass = min(
            rms(signal.sosfiltfilt(signal.butter(order, hertz, fs=360, output="sos"), noisy, axis=0) - clean)
            for order in (1, 2, 4, 8)
            for hertz in range(10, 80, 2)
        )
        wavelets = min(
            rms(np.column_stack([spun_wavelets(lead, wavelet, method) for lead in noisy.T]) - clean)
            for wavelet in ("db2", "sym4", "sym8")
            for method in ("BayesShrink", "VisuShrink")
        )
        seconds, ours = cpu(partial(denoise, noisy))
        errors = (f"{1000 * error:.1f}" for error in (rms(ours - clean), low_pass, wavelets))
        rows.append([name, *errors, f"{20 * np.log10(low_pass / rms(ours - clean)):.1f} dB", f"{seconds:.2f}"])
    header = ["Signal", "Ours", "Best low-pass", "Best wavelets", "Gain over the low-pass", "Our seconds"]
    print_table("ECG with 100 µV of noise: the error in µV", header, rows)


def spun_wavelets(lead, wavelet, method):
    """Averaged over 16 shifts, with the noise given. Hard thresholds suit the universal one."""
    settings = {"wavelet": wavelet, "method": method, "mode": "hard" if method == "VisuShrink" else "soft"}
    shifted = (denoise_wavelet(np.roll(lead, by), 0.1, wavelet_levels=6, **settings) for by in range(16))
    return np.mean([np.roll(result, -by) for by, result in enumerate(shifted)], axis=0)


def ecg_gaps():
    compile_kernels()
    clean, random, rows = electrocardiogram(), np.random.default_rng(0), []
    times = np.arange(len(clean))
    for length, share in ((1, 0.3), (10, 0.1), (36, 0.1), (180, 0.1)):
        gaps = np.repeat(random.random(len(clean) // length) < share, length)
        gaps[:length] = gaps[-length:] = False
        seconds, ours = cpu(partial(inpaint, clean, mask=gaps))
        peers = (joining(times[~gaps], clean[~gaps])(times) for joining in (CubicSpline, PchipInterpolator))
        errors = (f"{1000 * rms((filled - clean)[gaps]):.1f}" for filled in (ours, *peers))
        rows.append([f"{length} ({1000 * length / 360:.0f} ms)", f"{gaps.mean():.0%}", *errors, f"{seconds:.2f}"])
    header = ["Samples in a gap", "Missing", "Ours", "Cubic spline", "PCHIP", "Our seconds"]
    print_table("ECG with gaps in both leads: the error in µV", header, rows)


def inpainting():
    compile_kernels()
    cleans = [np.asarray(Image.open(path), float) for path in sorted((folder() / "set12").glob("*.png"))]
    lines, rows = np.add.outer(np.arange(256), 0.4 * np.arange(256)) % 48 < 4, []
    half = np.random.default_rng(0).random((256, 256)) < 0.5
    for name, gaps in (("Half of the pixels", half), ("Scratches", lines | lines.T)):
        row = [name]
        for restore in (inpaint, inpaint_biharmonic):
            runs = [cpu(partial(restore, clean * ~gaps, mask=gaps)) for clean in cleans]
            scores = [psnr(image[gaps], clean[gaps]) for (_, image), clean in zip(runs, cleans, strict=True)]
            row.append(f"{np.mean(scores):.2f} dB, {np.mean([seconds for seconds, _ in runs]):.2f} s")
        rows.append(row)
    print_table("Inpainting Set12: PSNR in the gaps", ["Missing", "Ours", "Biharmonic (scikit-image)"], rows)


def sizes():
    compile_kernels()
    camera, random, rows = photographs.camera().astype(np.float32), np.random.default_rng(0), []
    inputs = {
        "Image, 64 x 64": camera[100:164, 200:264],
        "Image, 512 x 512": camera,
        "Image, 1,536 x 2,048": np.tile(camera, (3, 4)),
        "Volume, 32 x 256 x 256": np.stack([camera[at : at + 256, 128:384] for at in range(32)]),
        "Signal, 972,000 samples": np.tile(200 * electrocardiogram()[:, 0], 60).astype(np.float32),
    }
    for name, clean in inputs.items():
        noisy = clean + 20 * random.standard_normal(clean.shape, np.float32)
        megabytes, (one, _) = with_extra_memory(timed, partial(denoise, noisy))
        two = timed(partial(coding.denoise, noisy, n_jobs=2))[0]
        rows.append([name, f"{one:.2f}", f"{two:.2f}", f"{1e6 * one / noisy.size:.1f}", f"{megabytes:,.0f}"])
    print_table("Denoising at several sizes", ["Input", "Seconds, one core", "Two", "µs a value", "Extra MB"], rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        run_sections(pictures, confocal, ecg, ecg_gaps, inpainting, sizes)
