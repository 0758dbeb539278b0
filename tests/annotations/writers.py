"""Writes one set of boxes, with its split, as each annotation tool lays it out.

photos = splits.assign(reading.read(DataSpec(any_data)), test_fraction=0.5, seed=0).photos
reading.read(DataSpec(writers.write("voc", tmp_path / "voc", photos)))
"""

import json
import shutil
from pathlib import Path

from lxml import etree
from lxml.builder import E

_VOC_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def write(format, folder, photos):
  """Writes `Photo`s that have a split, and returns the folder. Each region becomes its box.

  Images are copied under their file names, which must differ. A photo without a path has no image.
  """
  _WRITERS[format](Path(folder), list(photos))
  return Path(folder)


def save(path, content):
  """Writes bytes, text, an XML element or a JSON document, making its folders. Returns the path."""
  if etree.iselement(content):
    content = etree.tostring(content, encoding="utf-8", pretty_print=True)
  elif not isinstance(content, str | bytes):
    content = json.dumps(content, ensure_ascii=False)
  path.parent.mkdir(parents=True, exist_ok=True)
  path.write_bytes(content.encode() if isinstance(content, str) else content)
  return path


def fields(**values):
  """Returns an XML element for each keyword."""
  return [E(tag, str(value)) for tag, value in values.items()]


def _labelme_xml(folder, photos):
  for photo in photos:
    name = _copy(photo, folder / "Images" / photo.split)
    objects = [
      E.object(
        *fields(name=region.name, deleted=0),
        E.polygon(*(E.pt(*fields(x=x, y=y)) for x, y in _ring(region))),
      )
      for region in photo.regions
    ]
    size = E.imagesize(*fields(nrows=photo.height, ncols=photo.width))
    root = E.annotation(*fields(filename=name, folder=photo.split), size, *objects)
    save(folder / "Annotations" / photo.split / f"{name.stem}.xml", root)


def _labelme_json(folder, photos):
  for photo in photos:
    name = _copy(photo, folder / photo.split)
    document = {
      "version": "5.4.1",
      "shapes": [
        {"label": region.name, "points": _ring(region)[::2], "shape_type": "rectangle"}
        for region in photo.regions
      ],
      "imagePath": str(name),
      "imageData": None,
      "imageHeight": photo.height,
      "imageWidth": photo.width,
    }
    save(folder / photo.split / f"{name.stem}.json", document)


def _coco(folder, photos):
  names = sorted({region.name for photo in photos for region in photo.regions})
  ids = {name: number for number, name in enumerate(names, 1)}
  for split, subset in (("train", "train"), ("test", "val")):
    images, annotations = [], []
    for number, photo in enumerate(photos, 1):
      if photo.split != split:
        continue
      name = str(_copy(photo, folder / subset))
      images.append({"id": number, "file_name": name, "width": photo.width, "height": photo.height})
      annotations += [
        {"image_id": number, "category_id": ids[region.name], "bbox": list(region.box)}
        for region in photo.regions
      ]
    document = {
      "images": images,
      "annotations": [{"id": number, **each} for number, each in enumerate(annotations, 1)],
      "categories": [{"id": number, "name": name} for name, number in ids.items()],
    }
    save(folder / "annotations" / f"instances_{subset}.json", document)


def _voc(folder, photos):
  listed = {"train": "", "test": ""}
  for photo in photos:
    name = _copy(photo, folder / "JPEGImages")
    listed[photo.split] += f"{name.stem}\n"
    objects = [
      E.object(E.name(region.name), E.bndbox(*fields(**_corners(region, _VOC_CORNERS))))
      for region in photo.regions
    ]
    size = E.size(*fields(width=photo.width, height=photo.height, depth=3))
    root = E.annotation(*fields(filename=name), size, *objects)
    save(folder / "Annotations" / f"{name.stem}.xml", root)
  for split, stems in listed.items():
    save(folder / "ImageSets" / "Main" / f"{split}.txt", stems)


def _cvat(folder, photos):
  root = E.annotations(E.version("1.1"))
  for number, photo in enumerate(photos):
    subset = photo.split.title()
    name = _copy(photo, folder / "images" / subset)
    facts = {"id": number, "name": name, "width": photo.width, "height": photo.height}
    boxes = [
      E.box(_corners(region, ("xtl", "ytl", "xbr", "ybr")), label=region.name)
      for region in photo.regions
    ]
    root.append(E.image({key: str(value) for key, value in facts.items()}, *boxes, subset=subset))
  save(folder / "annotations.xml", root)


def _copy(photo, folder):
  """Copies the image into the folder, and returns its file name."""
  if photo.path:
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(photo.path, folder / photo.path.name)
  return Path(Path(photo.path or photo.id).name)


def _ring(region):
  x, y, width, height = region.box
  return [[x, y], [x + width, y], [x + width, y + height], [x, y + height]]


def _corners(region, keys):
  first, _, opposite, _ = _ring(region)
  return dict(zip(keys, map(str, first + opposite), strict=True))


_WRITERS = {
  "labelme_xml": _labelme_xml,
  "labelme_json": _labelme_json,
  "coco": _coco,
  "voc": _voc,
  "cvat": _cvat,
}
FORMATS = tuple(_WRITERS)
