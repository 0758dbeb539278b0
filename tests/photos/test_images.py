"""Images load as a viewer shows them, and regions line up with them."""

import hashlib
import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from comparative_sim.annotations import reading
from comparative_sim.errors import InputError
from comparative_sim.photos import colours, images, memory
from comparative_sim.photos.regions import Photo
from tests.annotations.documents import dng, encoded, labelme, picture, shape, tiff, voc
from tests.annotations.writers import save

ORANGE = Image.new("RGB", (40, 30), (200, 100, 50))


def load(path):
  return images.load(reading.read_photos(path).photos[0])


@pytest.mark.parametrize(
  ("name", "image", "shown"),
  [
    ("grey16.png", np.full((30, 40), 100 * 257, np.uint16), (100, 100, 100)),
    ("grey16.tif", np.full((30, 40), 100 * 257, np.uint16), (100, 100, 100)),
    ("cmyk.jpg", Image.new("CMYK", (40, 30), (55, 155, 205, 0)), (200, 100, 50)),
    ("palette.png", ORANGE.quantize(), (200, 100, 50)),
    ("clear.png", Image.new("RGBA", (40, 30), (0, 0, 0, 0)), (255, 255, 255)),
    ("half.png", Image.new("RGBA", (40, 30), (255, 0, 0, 128)), (255, 127, 127)),
    ("phone.HEIC", ORANGE, (200, 100, 50)),
    ("web.webp", ORANGE, (200, 100, 50)),
  ],
)
def test_every_kind_of_image_gives_the_colour_that_is_seen(tmp_path, name, image, shown):
  pixels = load(picture(tmp_path / name, image))
  assert (pixels.shape, pixels.dtype) == ((30, 40, 3), np.uint8)
  np.testing.assert_allclose(pixels[15, 20].astype(int), shown, atol=3)


def test_the_content_decides_the_codec(tmp_path):
  np.testing.assert_array_equal(load(save(tmp_path / "a.jpg", encoded(ORANGE))), ORANGE)


@pytest.mark.parametrize("suffix", ["jpg", "tif", "heic"])
@pytest.mark.parametrize("orientation", [2, 3, 5, 6, 7, 8])
def test_photographs_are_turned_upright(tmp_path, suffix, orientation):
  path = picture(tmp_path / f"a.{suffix}", orientation=orientation)
  with (pillow_heif.HeifImageFile if suffix == "heic" else Image.open)(path) as image:
    expected = np.asarray(ImageOps.exif_transpose(image))
  assert expected.shape[:2] == ((40, 30) if orientation >= 5 else (30, 40))
  np.testing.assert_array_equal(load(path), expected)


@pytest.mark.parametrize(
  ("stated", "corners"),
  [
    ((30, 40), [[22, 32], [30, 40]]),  # The tool turned the photograph.
    ((40, 30), [[32, 0], [40, 8]]),  # The tool did not.
    (None, [[22, 32], [30, 40]]),
    (None, [[32, 0], [40, 8]]),
    ((40, 30), [[22, 32], [30, 40]]),  # It turned the photograph, and stated the stored size.
  ],
)
def test_regions_line_up_under_exif_orientation_6(tmp_path, read, stated, corners):
  stored = np.zeros((30, 40), np.uint8)
  stored[:8, 32:] = 255
  picture(tmp_path / "a.jpg", stored, orientation=6)
  save(tmp_path / "a.json", labelme(shape(points=corners), size=stated))
  ((photo, region),) = read().regions()
  x, y, width, height = region.box
  assert (width, height) == (8, 8)
  assert images.load(photo)[y : y + height, x : x + width].min() > 200


def test_an_image_that_was_scaled_is_scaled_back(tmp_path, read):
  picture(tmp_path / "a.jpg", size=(20, 15))
  save(tmp_path / "a.xml", voc())
  assert images.load(read().photos[0]).shape == (30, 40, 3)


def test_swapped_sides_are_forgiven_only_if_the_shapes_prove_it(tmp_path, read):
  picture(tmp_path / "a.jpg")
  save(tmp_path / "a.json", labelme(shape(points=[[30, 0], [40, 8]]), size=(30, 40)))
  assert read().index.boxes.tolist() == [[30, 0, 10, 8]]
  save(tmp_path / "a.json", labelme(size=(30, 40)))
  with pytest.raises(InputError, match="drawn on a 30 x 40 image, but the image found is 40 x 30"):
    read()


def test_the_digest_follows_the_content_and_not_the_place(tmp_path):
  for name, size in [("a.png", (4, 3)), ("b.png", (4, 3)), ("c.png", (3, 4))]:
    picture(tmp_path / name, size=size)
  a, b, c = map(images.digest, reading.read_photos(tmp_path).photos)
  assert a == b != c


RAMP = np.linspace(0, 1, 1200).reshape(30, 40)


@pytest.mark.parametrize(
  ("suffix", "dtype", "low", "span"),
  [
    ("png", np.uint16, 51250, 900),
    ("png", np.uint16, 0, 1023),
    ("tif", np.uint16, 0, 16383),
    ("tif", np.int32, 2_000_000_000, 900),
    ("tif", np.int32, -1000, 3000),
    ("tif", np.float32, 290, 20),
    ("tif", np.float32, 18, 20),
    ("tif", np.float32, 0, 0.01),
    ("png", np.uint16, 0, 65535),
    ("tif", np.float32, 0, 1),
  ],
)
def test_a_narrow_band_of_values_is_stretched(tmp_path, suffix, dtype, low, span):
  pixels = load(picture(tmp_path / f"a.{suffix}", (low + span * RAMP).astype(dtype)))
  np.testing.assert_allclose(pixels[..., 0], 255 * RAMP, atol=1.5)


def test_dead_pixels_and_gaps_do_not_flatten_a_thermal_picture(tmp_path):
  values = (290 + 20 * RAMP).astype(np.float32)
  values[0, :3] = -9999, np.nan, 1e6
  values[10:15] = -9999
  pixels = load(picture(tmp_path / "a.tif", values))
  np.testing.assert_allclose(pixels[15:, :, 0], 255 * RAMP[15:], atol=1.5)


@pytest.mark.parametrize("suffix", ["png", "tif", "ppm"])
def test_colours_of_12_bits_are_stretched_together(tmp_path, suffix):
  shades = np.dstack([RAMP, RAMP / 2, 0 * RAMP])
  cv2.imwrite(str(path := tmp_path / f"a.{suffix}"), (4095 * shades[..., ::-1]).astype(np.uint16))
  np.testing.assert_allclose(load(path), 255 * shades, atol=1.5)


def test_an_opacity_of_12_bits_is_opaque(tmp_path):
  values = (4095 * np.dstack([RAMP, RAMP, RAMP, 1 + 0 * RAMP])).astype(np.uint16)
  cv2.imwrite(str(path := tmp_path / "a.png"), values)
  np.testing.assert_allclose(load(path)[..., 0], 255 * RAMP, atol=1.5)


@pytest.mark.parametrize("orientation", [3, 6, 7])
@pytest.mark.parametrize(("bits", "samples"), [(8, 1), (16, 1), (16, 3)])
def test_an_uncompressed_tiff_is_turned_upright(tmp_path, orientation, bits, samples):
  stored = np.random.default_rng(0).integers(2**bits, size=(30, 40, samples), dtype=f"u{bits // 8}")
  path = save(tmp_path / "a.tif", tiff(stored, {274: [orientation], 262: [min(samples, 2)]}))
  upright = {3: np.rot90(stored, 2), 6: np.rot90(stored, -1), 7: np.rot90(stored)[:, ::-1]}
  assert (load(path) == upright[orientation] >> bits - 8).all()


def test_only_pictures_that_were_once_misread_have_a_new_digest(tmp_path):
  grey = np.zeros((3, 4), np.uint8)
  for name, pixels, orientation, is_new in [
    ("a.jpg", grey, 6, False),
    ("b.png", grey, 1, False),
    ("d.tif", grey, 6, True),
    ("e.png", grey.astype(np.uint16), 1, True),
  ]:
    path = picture(tmp_path / name, pixels, orientation=orientation)
    plain = hashlib.sha256(path.read_bytes()).hexdigest()
    assert (images.digest(Photo(name, path, 4, 3)) != plain) == is_new


@pytest.mark.parametrize(
  ("preview", "size"), [(None, (48, 64)), (160, (48, 64)), (1024, (768, 1024))]
)
def test_a_raw_file_is_its_preview_if_that_is_large_enough(tmp_path, preview, size):
  sensor = np.zeros((48, 64, 1), np.uint16)
  sensor[:, :32] = 3000
  shown = Image.fromarray((sensor[..., 0] > 0).astype(np.uint8) * 255).convert("RGB")
  jpeg = preview and encoded(shown.resize((preview, preview * 3 // 4)), "JPEG")
  pixels = load(save(tmp_path / "a.DNG", dng(sensor, jpeg, orientation=6)))
  assert pixels.shape[1::-1] == size
  assert pixels[: size[1] // 3].min() > 150 and pixels[-size[1] // 3 :].max() < 50


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_a_reduced_picture_is_upright_and_large_enough(tmp_path, suffix):
  stored = np.zeros((240, 320), np.uint8)
  stored[:, :160] = 255
  path = picture(tmp_path / f"a.{suffix}", stored, orientation=6)
  reduced, size = images.load_reduced(path, (50, 80), path.read_bytes())
  assert (reduced.mode, reduced.size, size) == ("RGB", (60, 80), (240, 320))
  assert np.asarray(reduced)[:38].min() > 200 > 50 > np.asarray(reduced)[42:].max()
  assert images.load_reduced(path, (500, 500))[0].size == size


def test_threads_hold_a_bounded_number_of_pixels(monkeypatch):
  monkeypatch.setattr(memory, "PIXELS_AT_ONCE", 10)
  held, seen = [], []

  def work(pixels):
    with images.reserved(pixels), images.reserved(pixels):
      held.append(pixels)
      time.sleep(0.002)
      seen.append(held.copy())
      held.remove(pixels)

  with ThreadPoolExecutor(8) as pool:
    list(pool.map(work, [4, 4, 4, 30] * 5))
  assert len(seen) == 20 and all(sum(each) <= 10 or each == [30] for each in seen)


def test_pillows_settings_are_left_alone_and_its_limit_is_explained(tmp_path, monkeypatch):
  monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 500)
  load(picture(tmp_path / "a.heic", size=(16, 16)))
  assert Image.MAX_IMAGE_PIXELS == 500 and "HEIF" not in Image.OPEN
  with pytest.raises(InputError, match=r"set PIL\.Image\.MAX_IMAGE_PIXELS"):
    load(picture(tmp_path / "b.png"))


NOISE = np.random.default_rng(0).integers(2**16, size=(32, 40, 4), dtype=np.uint16)


@pytest.mark.parametrize(
  ("values", "tags", "shown"),
  [
    (NOISE, {262: [2], 338: [0]}, NOISE[..., :3]),
    (NOISE[..., :1], {262: [0]}, ~NOISE[..., :1]),
  ],
  ids=["a fourth band that is no opacity", "white is zero"],
)
def test_a_16_bit_tiff_is_read_as_its_tags_say(tmp_path, values, tags, shown):
  assert (load(save(tmp_path / "a.tif", tiff(values, tags))) == shown >> 8).all()


@pytest.mark.parametrize(
  ("values", "tags", "kind"),
  [
    (NOISE[..., :3], {262: [2], 284: [2]}, "16-bit TIFF with planar"),
    (NOISE[..., :2].astype(np.uint8), {262: [1], 284: [2], 338: [2]}, "planar .* opacity"),
    (NOISE[..., :2], {262: [1], 338: [0]}, "TIFF with unusual bands"),
  ],
)
def test_a_tiff_that_would_be_misread_is_refused_by_name(tmp_path, values, tags, kind):
  path = save(tmp_path / "a.tif", tiff(values, tags))
  for attempt in (lambda: images.decode(path, (8, 8)), lambda: images.header(path, decode=True)):
    with pytest.raises(images.Undecodable, match=kind):
      attempt()


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize("bits", [12, 16])
def test_a_deep_jpeg_2000_file_has_its_own_scale(tmp_path, bits, bands):
  values = NOISE[..., :bands] >> 16 - bits
  values[0, 0] = 2**bits - 1
  # The codec stores differences from mid-grey. So fewer bits are a shift, and a new header.
  shifted = values[..., ::-1] + (2**15 - 2 ** (bits - 1))
  content = cv2.imencode(".jp2", shifted, [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000])[
    1
  ].tobytes()
  stream = bytearray(content[content.index(b"\xff\x4f\xff\x51") :])
  stream[42 : 42 + 3 * bands : 3] = [bits - 1] * bands
  assert (load(save(tmp_path / "a.j2k", bytes(stream))) == values >> bits - 8).all()


def test_a_jpeg_of_12_megapixels_is_never_decoded_whole(tmp_path, monkeypatch):
  sizes, as_rgb = [], colours.as_rgb
  monkeypatch.setattr(colours, "as_rgb", lambda image: sizes.append(image.size) or as_rgb(image))
  path = picture(tmp_path / "a.jpg", ORANGE.resize((4000, 3000)), orientation=6)
  found = images.decode(path, (640, 960))
  assert (sizes, found.picture.size, found.size) == ([(1000, 750)], (750, 1000), (3000, 4000))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_unturning_gives_back_the_stored_pixels(tmp_path, orientation):
  found = images.decode(path := picture(tmp_path / "a.png", orientation=orientation), (99, 99))
  with Image.open(path) as stored:
    np.testing.assert_array_equal(images.unturned(found.picture, found.orientation), stored)


@pytest.mark.parametrize(
  ("content", "is_plain"),
  [
    (encoded(ORANGE, "JPEG"), True),
    (encoded(ORANGE), True),
    (encoded(ORANGE.convert("L")), True),
    (encoded(ORANGE, "JPEG")[:-20], False),
    (encoded(ORANGE, "GIF"), False),
    (encoded(ORANGE.convert("CMYK"), "JPEG"), False),
    (encoded(ORANGE.convert("RGBA")), False),
    (cv2.imencode(".png", NOISE[..., :3])[1].tobytes(), False),
  ],
  ids=["JPEG", "PNG", "grey", "cut short", "GIF", "CMYK", "opacity", "16 bits"],
)
def test_a_plain_file_is_one_that_every_loader_sees_as_we_do(tmp_path, content, is_plain):
  path = save(tmp_path / "a.jpg", content)
  assert images.is_plain(path) == is_plain
  if is_plain:
    np.testing.assert_allclose(cv2.imread(str(path))[..., ::-1].astype(int), load(path), atol=1)
