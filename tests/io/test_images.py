import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image

from sparsight import io
from sparsight.io.images.files import open_image, picture_pages

RAMP = np.linspace(0, 1, 24).reshape(4, 6)
COLOURS = np.dstack([RAMP, RAMP[::-1], 1 - RAMP])


@pytest.mark.parametrize("extension", ["png", "tif", "bmp", "webp"])
@pytest.mark.parametrize("image", [RAMP, COLOURS, RAMP > 0.5], ids=["grey", "colour", "mask"])
def test_what_is_written_is_read_back(tmp_path, image, extension):
    io.write_image(tmp_path / f"image.{extension}", image)
    read = io.read_image(tmp_path / f"image.{extension}", "colour" if image.ndim == 3 else "grey")
    assert read.dtype == np.float32
    np.testing.assert_allclose(read, image, atol=0.501 / 255)


@pytest.mark.parametrize(
    ("name", "image", "message"),
    [
        ("a.txt", RAMP, "format"),
        ("a.png", RAMP * np.nan, "NaN"),
        ("a.png", RAMP[0], "shape"),
        ("a.png", np.eye(2, dtype=int), "int"),
        *((f"a.{end}", np.eye(2, dtype=np.uint16), "cannot hold uint16") for end in ("webp", "gif", "jpg", "bmp")),
        ("a.bmp", np.dstack([COLOURS, RAMP]), "transparency"),
    ],
)
def test_what_cannot_be_written_leaves_no_file(tmp_path, name, image, message):
    with pytest.raises(ValueError, match=message):
        io.write_image(tmp_path / name, image)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("extension", ["png", "tif", "pgm"])
def test_sixteen_bits_are_not_clipped(tmp_path, extension):
    io.write_image(tmp_path / f"deep.{extension}", np.rint(RAMP * 65535).astype(np.uint16))
    np.testing.assert_allclose(io.read_image(tmp_path / f"deep.{extension}"), RAMP, atol=1e-5)
    assert io.read_image(tmp_path / f"deep.{extension}", "colour", max_side=3).shape == (2, 3, 3)


@pytest.mark.parametrize(("stored", "expected"), [(RAMP / 2, RAMP / 2), (RAMP * 900 - 100, RAMP)])
def test_floats_are_scaled_only_if_they_must_be(tmp_path, stored, expected):
    Image.fromarray(stored.astype(np.float32)).save(tmp_path / "float.tif")
    np.testing.assert_allclose(io.read_image(tmp_path / "float.tif"), expected, atol=1e-6)


def test_signed_bytes_do_not_wrap(tmp_path):
    tifffile.imwrite(tmp_path / "signed.tif", np.array([[-96, -3, 0, 93]], np.int8))
    np.testing.assert_allclose(io.read_image(tmp_path / "signed.tif")[0], np.array([0, 93, 96, 189]) / 351, atol=1e-6)


def test_the_pages_of_a_stack_share_one_scale_and_a_thumbnail_is_none(tmp_path):
    with tifffile.TiffWriter(tmp_path / "stack.tif") as writer:
        for gain, kind in ((100, 0), (900, tifffile.FILETYPE.REDUCEDIMAGE), (400, 0)):
            writer.write((gain * RAMP).astype(np.float32), subfiletype=kind, metadata=None)
    with open_image(tmp_path / "stack.tif") as image:
        assert picture_pages(image) == [0, 2]
    assert [io.read_image(tmp_path / "stack.tif", page=page).max() for page in (0, 2)] == [0.25, 1]


@pytest.mark.parametrize("extension", ["jpg", "png", "tif", "webp", "heic"])
def test_images_are_turned_upright(tmp_path, extension):
    if extension == "heic":
        pytest.importorskip("pillow_heif").register_heif_opener()
    upright = np.kron(RAMP, np.ones((16, 16)))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    path = tmp_path / f"turned.{extension}"
    Image.fromarray(np.rot90(upright * 255).astype(np.uint8)).save(path, exif=exif.tobytes())
    assert np.abs(io.read_image(path) - upright).mean() < 0.02
    assert io.read_images(path).files[0].shape == upright.shape
    assert io.read_image(path, max_side=24).shape == (16, 24)


def test_transparent_parts_are_black_and_give_the_mask(tmp_path):
    io.write_image(tmp_path / "cut.png", np.dstack([COLOURS, RAMP > 0.5]))
    io.write_image(tmp_path / "opaque.png", np.dstack([COLOURS, RAMP >= 0]))
    io.write_image(tmp_path / "plain.png", RAMP)
    np.testing.assert_allclose(
        io.read_image(tmp_path / "cut.png", "RGB"), COLOURS * (RAMP > 0.5)[..., None], atol=0.003
    )
    images = io.read_images(tmp_path)
    np.testing.assert_array_equal(images.masks[0], RAMP > 0.5)
    assert list(images.masks[1:]) == [None, None]
    assert {image.shape for image in images} == {(4, 6, 3)}
    assert io.read_images(tmp_path / "plain.png").masks is None


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (5, 4), 128).save(folder / name, "PNG")
    return folder


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["cup/2.png", "cup/10.png", "duck/a.PNG", "duck/day2/b"], ["cup", "cup", "duck", "duck"]),
        (["zip/cup/1.png", "zip/duck/1.png", "__MACOSX/cup/1.png"], ["cup", "duck"]),
        (["obj2__0.png", "obj2__1.png", "obj10__0.png"], ["obj2", "obj2", "obj10"]),
        (["cat_01.png", "cat (2).png", "dog.7.png", "tea pot-3.png"], ["cat", "cat", "dog", "tea pot"]),
        (["cup.png", "duck.png"], ["cup", "duck"]),
        (["subject01.happy", "subject02.sad"], ["subject01", "subject02"]),
        (["duck/IMG_20240102_1.png", "duck/IMG_20240103_2.png"], ["duck", "duck"]),
        (["overview.png", "cup/1.png", "duck/1.png"], ["cup", "duck"]),
    ],
)
def test_labels_come_from_folders_or_names(tmp_path, names, labels):
    assert io.read_images(make(tmp_path, *names), labelled=True).labels.tolist() == labels


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["train/cup/1.png", "test/cup/1.png"], "splits"),
        (["a_1.png", "b_1.png", "out/a.png"], "both loose"),
        ([], "no images"),
    ],
)
def test_unclear_classes_are_refused(tmp_path, names, message):
    with pytest.raises(ValueError, match=message):
        io.read_images(make(tmp_path, *names), labelled=True)


def test_stray_files_are_skipped_but_broken_images_are_named(tmp_path):
    make(tmp_path, "a/10.png", "a/9.png", "b/1.png")
    for stray in ("README", ".DS_Store", "a/._9.png", "a/Thumbs.db", "b/notes.txt"):
        (tmp_path / stray).write_text("P1 and BM are how some images start" if stray == "README" else "BMW parts")
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    images = io.read_images(tmp_path, labelled=True)
    assert [path.name for path in images.paths] == ["9.png", "10.png", "1.png"]
    assert images.describe() == "3 grey images of 5x4; 2 classes (a, b); skipped notes.txt, README"
    whole = (tmp_path / "b/1.png").read_bytes()
    for broken in (b"", whole[:45]):
        (tmp_path / "b/1.png").write_bytes(broken)
        with pytest.raises(ValueError, match=r"b/1\.png"):
            list(io.read_images(tmp_path))


@pytest.mark.parametrize(
    "content",
    [
        "path,label\nin/a b.png,cup\nin/c,07\n",
        "in/a b.png,cup\nin/c,07\n",
        "Shelf\r\nClass;day;File\r\ncup;1;in\\a b.png\r\n\r\n07;2;in\\c\r\n",
    ],
)
def test_a_list_of_paths_and_labels(tmp_path, content):
    (make(tmp_path, "in/a b.png", "in/c") / "list.csv").write_text(content)
    images = io.read_images(tmp_path / "list.csv", labelled=True)
    assert images.paths == [tmp_path / "in/a b.png", tmp_path / "in/c"]
    assert images.labels.tolist() == ["cup", "07"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a.png,cup\nb.png,cup\n", r"list\.csv.*b\.png"),
        ("a.png,cup\na.png,\n", "line 2 has no label"),
        ("a.png\n", "column of labels"),
    ],
)
def test_faults_in_a_list_are_named(tmp_path, content, message):
    (make(tmp_path, "a.png") / "list.csv").write_text(content)
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        io.read_images(tmp_path / "list.csv", labelled=True)


def test_each_page_is_a_picture(tmp_path):
    first, second = Image.new("L", (2, 2), 0), Image.new("L", (3, 2), 255)
    first.save(tmp_path / "stack.tif", save_all=True, append_images=[second])
    images = io.read_images(tmp_path / "stack.tif")
    assert [(image.shape, image.mean()) for image in images] == [((2, 2), 0), ((2, 3), 1)]
    assert images.names[1].endswith("stack.tif#2")


@pytest.fixture
def formats(real_data):
    return real_data / "formats"


def test_every_public_sample_is_read(formats):
    images = io.read_images(formats, max_side=200)
    assert {path.name for path in images.skipped} == {"LICENSE", "PngSuite.README"}
    for file, image in zip(images.files, images, strict=True):
        assert 0 <= image.min() <= image.max() <= 1
        assert image.shape[:2] == file.shape or max(image.shape) == 200


@pytest.mark.parametrize("name", ["Landscape", "Portrait"])
def test_public_exif_orientations_agree(formats, name):
    images = [io.read_image(formats / "exif-orientation" / f"{name}_{turn}.jpg", max_side=90) for turn in range(9)]
    assert max(np.abs(image - images[1]).mean() for image in images) < 0.01


@pytest.mark.parametrize("name", ["tbbn0g04", "tbbn2c16", "tbgn2c16", "tbrn2c08", "tbwn0g16", "tbwn3p08", "tp1n3p08"])
def test_public_transparent_colours_agree(formats, name):
    opaque, expected = (io.read_image(formats / "pngsuite" / f"{n}.png", "alpha")[..., 3] for n in (name, "tbbn3p08"))
    assert np.mean(opaque != expected) < 0.02


def test_public_deep_and_cmyk_samples(formats):
    def read(name, mode="grey"):
        return io.read_image(formats / "pillow" / name, mode)

    np.testing.assert_array_equal(read("16bit.MM.cropped.tif"), read("16bit.cropped.tif"))
    assert read("16bit.deflate.tif").max() == pytest.approx(694 / 65535)
    assert read("12bit.cropped.tif").max() == pytest.approx(30 / 4095)
    assert np.abs(read("pil_sample_cmyk.jpg", "colour") - read("pil_sample_rgb.jpg", "colour")).mean() < 0.06
