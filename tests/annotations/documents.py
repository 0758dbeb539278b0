"""Small images and annotations for the readers' tests. Images are 40 x 30 by default."""

import io
import struct

import numpy as np
import pillow_heif
from PIL import ExifTags, Image

from tests.annotations.writers import save


def encoded(image, format="PNG", **options):
  """Returns the file content of a Pillow image or an array."""
  image = image if isinstance(image, Image.Image) else Image.fromarray(image)
  image.save(stream := io.BytesIO(), format, **options)
  return stream.getvalue()


def picture(path, pixels=None, size=(40, 30), orientation=1):
  """Writes an image in the format of its suffix; noise, unless pixels are given."""
  if pixels is None:
    pixels = np.random.default_rng(0).integers(256, size=(*size[::-1], 3), dtype=np.uint8)
  exif = Image.Exif()
  exif[ExifTags.Base.Orientation] = orientation
  options = {} if orientation == 1 else {"exif": exif.tobytes()}
  if path.suffix.lower() == ".heic":  # Pillow is not told of this codec.
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    pillow_heif.from_pillow(image).save(stream := io.BytesIO(), **options)
    return save(path, stream.getvalue())
  return save(path, encoded(pixels, Image.registered_extensions()[path.suffix.lower()], **options))


def tiff(values, tags, preview=None):
  """Returns an uncompressed TIFF file of values [height, width, samples], and a JPEG preview."""
  height, width, samples = values.shape
  data = bytearray(8) + values.tobytes()
  own = {256: [width], 257: [height], 258: [8 * values.itemsize] * samples, 259: [1], 273: [8]}
  own |= {277: [samples], 278: [height], 279: [values.nbytes], **tags}

  def directory(entries, following):
    fields = b""
    for tag, value in sorted(entries.items()):
      kind = 1 if isinstance(value, bytes) else 4 if tag in (273, 279, 513, 514) else 3
      packed = struct.pack(f"<{len(value)}{' B HI'[kind]}", *value)
      if len(packed) > 4:
        data.extend(packed)
        packed = struct.pack("<I", len(data) - len(packed))
      fields += struct.pack("<HHI4s", tag, kind, len(value), packed)
    start = len(data)
    data.extend(struct.pack("<H", len(entries)) + fields + struct.pack("<I", following))
    return start

  second = 0
  if preview:
    data.extend(preview)
    second = directory(
      {254: [1], 259: [6], 513: [len(data) - len(preview)], 514: [len(preview)]}, 0
    )
  data[:8] = b"II*\0" + struct.pack("<I", directory(own, second))
  return bytes(data)


def dng(sensor, preview=None, orientation=1):
  """Returns a RAW file of 12-bit values [height, width, 1] under a Bayer mosaic."""
  # Its version, its kind of pixels, the mosaic's size and colours, and its white level.
  tags = {50706: b"\1\4\0\0", 262: [32803], 33421: [2, 2], 33422: b"\0\1\1\2", 50717: [4095]}
  return tiff(sensor, tags | {274: [orientation]}, preview)


def xmp(orientation):
  """Returns a sidecar as photo managers write it."""
  return (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">\n'
    '<rdf:Description rdf:about="" xmlns:tiff="http://ns.adobe.com/tiff/1.0/">\n'
    f"<tiff:Orientation>{orientation}</tiff:Orientation>\n"
    "</rdf:Description></rdf:RDF></x:xmpmeta>"
  )


def shape(kind="rectangle", points=((2, 3), (12, 9)), label="cat", **more):
  return {"label": label, "points": points, "shape_type": kind, **more}


def labelme(*shapes, image="a.jpg", size=(40, 30), **more):
  sides = {"imageWidth": size[0], "imageHeight": size[1]} if size else {}
  return {"shapes": shapes or [shape()], "imagePath": image, **sides, **more}


def coco(*annotations, image="a.jpg", size=(40, 30)):
  usual = {"image_id": 1, "category_id": 7, "bbox": [2, 3, 10, 6]}
  return {
    "images": [{"id": 1, "file_name": image, "width": size[0], "height": size[1]}],
    "annotations": [{"id": i, **usual, **own} for i, own in enumerate(annotations or [{}], 1)],
    "categories": [{"id": 7, "name": "cat"}],
  }


def bndbox(xmin=2, ymin=3, xmax=12, ymax=9):
  return (
    f"<bndbox><xmin>{xmin}</xmin><ymin>{ymin}</ymin><xmax>{xmax}</xmax><ymax>{ymax}</ymax></bndbox>"
  )


def voc(content=None, name="cat", image="a.jpg", size=(40, 30)):
  return (
    f"<annotation><filename>{image}</filename>"
    f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    f"<object><name>{name}</name>{content or bndbox()}</object></annotation>"
  )


def cvat(content):
  return (
    '<annotations><version>1.1</version><image id="0" name="a.jpg" width="40" height="30">'
    f"{content}</image></annotations>"
  )


def label_map(dtype=np.uint8, cat=1, dog=2):
  """Returns a map with the cat of the documents above, and a dog in the lower right corner."""
  values = np.zeros((30, 40), dtype)
  values[3:9, 2:12], values[20:, 25:] = cat, dog
  return values


CAT = ("cat", (2, 3, 10, 6))  # What each document holds by default.
DOG = ("dog", (25, 20, 15, 10))


def boxes(dataset):
  return [(region.name, region.box) for _, region in dataset.regions()]


def only_mask(dataset):
  """Returns the mask of the only region, in the frame of its image."""
  ((photo, region),) = dataset.regions()
  x, y, width, height = region.box
  mask = np.zeros((photo.height, photo.width), bool)
  mask[y : y + height, x : x + width] = region.mask()
  return mask
