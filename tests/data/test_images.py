"""Images load as a viewer shows them, and regions line up with them."""

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from comparative_sim.data import images, reading
from comparative_sim.errors import InputError
from tests.data.documents import encoded, labelme, picture, shape, voc
from tests.data.writers import save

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
