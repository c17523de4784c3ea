import shlex
import struct
import wave
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image, ImageCms, ImageOps

from sparsight.cli.main import main
from sparsight.io.originals.files import read_original, write_like
from sparsight.io.originals.original import as_stored, upright

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
RANDOM = np.random.default_rng(0)
SCENE = 0.5 + 0.3 * np.sign(np.sin(np.add.outer(np.arange(40) / 5, np.arange(48) / 7)))
NOISY = SCENE + 0.04 * RANDOM.standard_normal((3, *SCENE.shape))
WAVE = np.sin(np.arange(1200) / 6)
NOISY_WAVE = WAVE + 0.2 * RANDOM.standard_normal(len(WAVE))


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        result, messages = main(shlex.split(command)), capfd.readouterr().err
        assert result == status, messages
        return messages

    return run


def is_cleaner(restored, noisy, clean):
    return np.std(restored - clean) < 0.7 * np.std(noisy - clean)


def colours(white, dtype):
    return np.rint(white * np.moveaxis(NOISY, 0, -1)).astype(dtype)


@pytest.mark.parametrize(("dtype", "gain", "offset"), [("u2", 400, 60), ("i1", 200, -100), ("f8", 1e-6, 0)])
def test_a_tiff_keeps_its_type_and_scale(run, dtype, gain, offset):
    tifffile.imwrite("in.tif", noisy := (offset + gain * NOISY[0]).astype(dtype), compression="lzw")
    reported = run("denoise in.tif -o out.tif").split("about ")[1].split()[0].rstrip(".,")
    assert float(reported) == pytest.approx(0.04 * gain, rel=0.15)
    assert tifffile.imread("out.tif").dtype == dtype
    assert is_cleaner(tifffile.imread("out.tif"), noisy, offset + gain * SCENE)


def test_a_stack_stays_a_stack_with_its_brightness(run):
    gains = np.float32([100, 200, 400])[:, None, None]
    tifffile.imwrite("in.tif", noisy := (gains * NOISY).astype("f4"), photometric="minisblack", metadata=None)
    run("denoise in.tif -o out")
    restored = tifffile.imread("out/in.tif")
    assert_allclose(restored.mean(axis=(1, 2)), noisy.mean(axis=(1, 2)), rtol=0.005)
    assert all(map(is_cleaner, restored, noisy, gains * SCENE))
    assert "--overwrite" in run("denoise in.tif -o out", status=1)
    run("denoise in.tif -o out --overwrite")


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((2, 3, 2, 9, 8), {"imagej": True, "metadata": {"axes": "TZCYX", "spacing": 0.5, "unit": "um", "Info": "µ"}}),
        ((2, 3, 9, 8), {"ome": True, "metadata": {"axes": "CZYX", "PhysicalSizeX": 0.2}, "photometric": "minisblack"}),
        ((5, 9, 8), {"metadata": {"axes": "TYX", "note": "x"}, "byteorder": ">"}),
        ((3, 9, 8), {"photometric": "rgb", "planarconfig": "separate", "iccprofile": PROFILE, "metadata": None}),
        ((2, 9, 8, 4), {"photometric": "rgb", "extrasamples": [2], "metadata": None, "description": "two pages"}),
        ((9, 8), {"extratags": [(33550, "d", 3, (30.0, 30.0, 0.0)), (315, "s", 0, "someone")], "byteorder": ">"}),
    ],
)
def test_a_tiffs_metadata_survives(tmp_path, shape, options):
    tifffile.imwrite(tmp_path / "in.tif", RANDOM.integers(999, size=shape, dtype="u2"), resolution=(3.5, 2), **options)
    original = read_original(tmp_path / "in.tif")
    write_like(tmp_path / "out.tif", original, original.layers)
    with tifffile.TiffFile(tmp_path / "in.tif") as old, tifffile.TiffFile(tmp_path / "out.tif") as new:
        assert_array_equal(new.asarray(), old.asarray())
        assert (new.series[0].axes, new.imagej_metadata) == (old.series[0].axes, old.imagej_metadata)
        old_tags, new_tags = (
            {tag.code: tag.value for tag in file.pages[0].tags if tag.code != 273} for file in (old, new)
        )
        assert new_tags == old_tags


def test_pages_of_several_sizes_keep_their_order_and_a_thumbnail_is_no_page(run):
    pages = [np.rint(255 * page).astype("u1") for page in (NOISY[0], NOISY[0, :8, :8], NOISY[1, :30], NOISY[2])]
    with tifffile.TiffWriter("in.tif") as writer:
        for at, page in enumerate(pages):
            writer.write(page, subfiletype=at == 1, description=f"page {at}", metadata=None)
    assert "thumbnails are left out" in run("denoise in.tif -o out.tif")
    with tifffile.TiffFile("out.tif") as file:
        assert [(page.description, page.shape) for page in file.pages] == [
            (f"page {at}", pages[at].shape) for at in (0, 2, 3)
        ]


def test_a_palette_is_data_only_if_it_is_a_ramp(tmp_path):
    Image.fromarray(colours(255, "u1")).quantize(16).save(tmp_path / "photo.tif")
    assert_array_equal(
        read_original(tmp_path / "photo.tif").layers[0].values, Image.open(tmp_path / "photo.tif").convert("RGB")
    )
    counts, green = colours(255, "u1")[..., 0], np.outer([0, 257, 0], np.arange(256)).astype("u2")
    tifffile.imwrite(tmp_path / "cells.tif", counts, colormap=green, metadata=None)
    assert_array_equal(read_original(tmp_path / "cells.tif").layers[0].values, counts)


@pytest.mark.parametrize(("header", "channels"), [(b"P5\n# a camera\n48 40\n4095\n", 1), (b"P6 48 40 65535 ", 3)])
def test_deep_netpbm_files_are_not_stretched(tmp_path, header, channels):
    counts = colours(4000, ">u2")[..., :channels]
    (tmp_path / "in.pnm").write_bytes(content := header + counts.tobytes())
    original = read_original(tmp_path / "in.pnm")
    assert_array_equal(original.layers[0].values, counts.squeeze())
    write_like(tmp_path / "out.pnm", original, original.layers)
    assert (tmp_path / "out.pnm").read_bytes() == content


def test_values_that_mean_no_data_stay(run):
    heights = NOISY[0].astype("f4")
    heights[:9, :9], heights[20, 20] = -9999, np.nan
    tifffile.imwrite("in.tif", heights, extratags=[(42113, "s", 0, "-9999")])
    run("denoise in.tif -o out.tif")
    restored, known = tifffile.imread("out.tif"), heights > -1
    assert_array_equal(restored[~known], heights[~known])
    assert is_cleaner(restored[known], heights[known], SCENE[known])


@pytest.mark.parametrize("extension", ["png", "tif", "webp"])
def test_alpha_and_the_profile_survive(run, extension):
    pixels = np.dstack([colours(255, "u1"), np.full(SCENE.shape, 160, "u1")])
    pixels[:10, :, 3] = 0
    Image.fromarray(pixels).save("in.png", icc_profile=PROFILE, dpi=(600, 600))
    run(f"denoise in.png -o out.{extension}")
    with Image.open(f"out.{extension}") as image:
        restored = np.asarray(image)
        assert image.info["icc_profile"] == PROFILE
        assert extension == "webp" or image.info["dpi"] == pytest.approx((600, 600), abs=0.01)
    assert_array_equal(restored[..., 3], pixels[..., 3])
    assert_array_equal(restored[:10], pixels[:10])
    assert is_cleaner(restored[10:, :, :3], pixels[10:, :, :3], 255 * SCENE[10:, :, None])


def test_sixteen_bits_of_colour_and_every_numbered_region_of_a_mask(run):
    clean, mask = colours(60_000, "u2"), np.zeros(SCENE.shape, "u1")
    mask[10], mask[:, 30] = 1, 2
    Path("in.png").write_bytes(imagecodecs.png_encode(np.where(mask[..., None], np.uint16(65535), clean).copy()))
    Image.fromarray(mask).save("mask.png")
    for marks in ("--mask mask.png", "--damage white", "--damage 65535"):
        assert "4.53%" in run(f"inpaint in.png {marks} -o out.png")
        restored = imagecodecs.png_decode(Path("out.png").read_bytes())
        assert_array_equal(restored[mask == 0], clean[mask == 0])
        assert np.abs(restored - clean.astype(float))[mask > 0].mean() < 4000


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_picture_is_shown_as_before_and_its_mask_is_upright(run, orientation):
    exif, stored = Image.Exif(), np.rint(255 * SCENE).astype("u1")
    exif[ExifTags.Base.Orientation], stored[5, 7] = orientation, 0
    Image.fromarray(stored).save("in.png", exif=exif)
    shown = np.asarray(ImageOps.exif_transpose(Image.open("in.png")))
    assert_array_equal(upright(stored, orientation), shown)
    assert_array_equal(as_stored(shown, orientation), stored)
    Image.fromarray(shown == 0).save("mask.png")
    for name in ("out.png", "out.bmp") if orientation in (5, 6) else ():
        run(f"inpaint in.png --mask mask.png -o {name}")
        assert_array_equal(np.asarray(ImageOps.exif_transpose(Image.open(name))) != shown, shown == 0)


@pytest.mark.parametrize("width", [1, 2, 3])
def test_a_wav_file_changes_only_in_its_samples(run, width):
    gain, offset = 2 ** (8 * width - 3), 128 * (width == 1)
    samples = np.rint(offset + gain * np.column_stack([NOISY_WAVE, -NOISY_WAVE])).astype("<i4")
    with wave.open("in.wav", "wb") as file:
        file.setparams((2, width, 8000, 0, "NONE", ""))
        file.writeframes(samples.view("u1").reshape(-1, 4)[:, :width].tobytes())
    content = Path("in.wav").read_bytes() + (tag := b"LIST\x04\0\0\0INFO")
    Path("in.wav").write_bytes(content := content[:4] + struct.pack("<I", len(content) - 8) + content[8:])
    run("denoise in.wav -o out.wav")
    result = Path("out.wav").read_bytes()
    assert (len(result), result[:44], result[-12:]) == (len(content), content[:44], tag)
    assert is_cleaner(read_original(Path("out.wav")).layers[0].values[:, 0], samples[:, 0], offset + gain * WAVE)


@pytest.mark.parametrize(("separator", "mark", "top"), [(",", ".", ""), (";", ",", "A title\r\n\r\n"), ("\t", ".", "")])
def test_a_csv_file_changes_only_in_its_signals(run, separator, mark, top):
    rows = [["time", "lead", "event", "note"]]
    rows += [[f"{at / 360:.4f}", f"{value:.4f}", str(at // 100 % 2), "=ok"] for at, value in enumerate(NOISY_WAVE)]
    rows[500][1] = rows[501][1] = ""
    Path("in.csv").write_bytes(
        (top + "".join(separator.join(row).replace(".", mark) + "\r\n" for row in rows)).encode()
    )
    assert "leaving time, event, note" in run("denoise in.csv -o clean.csv")
    run("inpaint in.csv -o filled.csv")
    old, clean, filled = (
        np.array([line.split(separator) for line in Path(name).read_bytes().decode().split("\r\n")[-1201:-1]])
        for name in ("in.csv", "clean.csv", "filled.csv")
    )
    assert np.argwhere(filled != old).tolist() == [[499, 1], [500, 1]]
    assert_array_equal(clean[:, [0, 2, 3]], old[:, [0, 2, 3]])
    assert clean[499, 1] == "" and Path("clean.csv").read_bytes().startswith(top.encode())
    assert is_cleaner(np.char.replace(clean[:499, 1], mark, ".").astype(float), NOISY_WAVE[:499], WAVE[:499])


def test_an_empty_line_in_a_single_column_is_a_gap(run):
    Path("in.csv").write_text("\n".join("" if at == 300 else f"{value:.5f}" for at, value in enumerate(WAVE)))
    run("inpaint in.csv -o out.csv")
    assert_allclose(np.loadtxt("out.csv"), WAVE, atol=0.01)


def test_arrays_with_a_named_axis_of_channels(run):
    np.save("in.npy", noisy := np.stack([NOISY_WAVE, NOISY_WAVE[::-1]]).astype("f4"))
    run("denoise in.npy --channel-axis 0 -o out.npy")
    assert np.load("out.npy").dtype == "f4" and is_cleaner(np.load("out.npy")[0], noisy[0], WAVE)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("denoise deep.tif -o out.webp", "cannot hold uint16"),
        ("denoise deep.tif -o out.jpg", "cannot hold uint16"),
        ("denoise deep.tif -o out.csv", "End the name in .tif"),
        ("denoise stack.tif -o out.png", "single picture"),
        ("denoise alpha.png -o out.jpg", "transparency"),
        ("denoise colour.png -o out.gif", "colours"),
        ("inpaint colour.png --damage 0 -o out.jpg", "unchanged"),
        ("denoise film.gif -o out.gif", "animation"),
        ("denoise cut.tif -o out.tif", "Cannot read cut.tif"),
        ("denoise cut.wav -o out.wav", "Cannot read cut.wav"),
        ("denoise typo.csv -o out.csv", "line 4 has '1.2.3'"),
        ("denoise typo.csv --columns b -o out.csv", "no column of numbers called b"),
        ("denoise deep.tif --channel-axis 0 -o out.tif", "NumPy"),
        ("denoise deep.tif --noise 0.1 -o out.tif", "own units"),
        ("denoise colour.png cut.tif -o out", "cut.tif"),
    ],
)
def test_what_would_lose_data_is_refused(run, command, message):
    tifffile.imwrite("deep.tif", colours(999, "u2")[..., 0])
    tifffile.imwrite("stack.tif", np.zeros((5, 9, 9), "u1"))
    Image.fromarray(colours(255, "u1")).save("colour.png")
    Image.new("RGBA", (9, 9)).save("alpha.png")
    Image.new("L", (9, 9)).save("film.gif", save_all=True, append_images=[Image.new("L", (9, 9), 99)])
    Path("cut.tif").write_bytes(Path("deep.tif").read_bytes()[:900])
    Path("cut.wav").write_bytes(b"RIFF\x04\0\0\0WAVE")
    Path("typo.csv").write_text("a\n1.5\n0.2\n1.2.3\n0.7\n0.1\n")
    assert message in run(command, status=1)
    assert not list(Path().glob("out*"))
