"""Measures how the time and memory of reading grow with the number of regions.

  python experiments/reading_speed.py [--regions=30000,300000] [--formats=coco,voc,label_maps]
  python experiments/reading_speed.py --data=$NYU
  python experiments/reading_speed.py --photographs

The generated sets have annotations only. With --data, every image is decoded too. --photographs
lists 100,000 files, and decodes 100-megapixel photographs in six threads.
"""

import json
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from absl import app, flags
from PIL import Image

from comparative_sim.annotations import reading
from comparative_sim.photos import files, images
from comparative_sim.photos.regions import Photo

_REGIONS = flags.DEFINE_list("regions", "30000,300000", "The sizes of the generated sets.")
_FORMATS = flags.DEFINE_list("formats", "coco,voc,label_maps", "Their formats.")
_DATA = flags.DEFINE_string("data", None, "A data set to read instead.")
_PHOTOGRAPHS = flags.DEFINE_bool("photographs", False, "Measure listing and decoding instead.")

_CELL, _GRID = 32, 5  # An image is a grid of cells, with a disc in each.
_SIDE, _PER_IMAGE = _CELL * _GRID, _GRID**2
_CORNERS = _CELL * np.indices((_GRID, _GRID)).reshape(2, -1).T
_LARGE = 11_600, 8_700
_NAMES = [f"thing {number}" for number in range(1000)]


def _write_coco(folder: Path, classes: np.ndarray) -> None:
  """One file of 24-sided polygons. `classes` is [images, regions an image]."""
  ring = (16 + 16j + 14 * np.exp(2j * np.pi * np.arange(24) / 24)).view(float).reshape(-1, 2)
  rings = [[(ring + corner).round(2).ravel().tolist()] for corner in _CORNERS]
  size = {"width": _SIDE, "height": _SIDE}
  document = {
    "images": [{"id": i, "file_name": f"{i}.jpg", **size} for i in range(len(classes))],
    "categories": [{"id": i, "name": name} for i, name in enumerate(_NAMES)],
    "annotations": [
      {"image_id": image, "category_id": int(value), "segmentation": rings[cell]}
      for (image, cell), value in np.ndenumerate(classes)
    ],
  }
  (folder / "instances.json").write_text(json.dumps(document))


def _write_voc(folder: Path, classes: np.ndarray) -> None:
  """One file of boxes an image."""
  boxes = [
    f"<xmin>{x}</xmin><ymin>{y}</ymin><xmax>{x + _CELL}</xmax><ymax>{y + _CELL}</ymax>"
    for x, y in _CORNERS
  ]
  size = f"<size><width>{_SIDE}</width><height>{_SIDE}</height></size>"
  for image, values in enumerate(classes):
    objects = "".join(
      f"<object><name>{_NAMES[value]}</name><bndbox>{box}</bndbox></object>"
      for value, box in zip(values, boxes, strict=True)
    )
    (folder / f"{image}.xml").write_text(f"<annotation>{size}{objects}</annotation>")


def _write_label_maps(folder: Path, classes: np.ndarray) -> None:
  """One 16-bit map an image."""
  disc = np.hypot(*np.indices((_CELL, _CELL)) - 15.5) < 14
  (folder / "names.txt").write_text("\n".join(["background", *_NAMES]))
  for image, values in enumerate(classes):
    pixels = np.kron(values.reshape(_GRID, _GRID) + 1, disc).astype(np.uint16)
    Image.fromarray(pixels).save(folder / f"{image}_mask.png", compress_level=1)


_WRITERS = {"coco": _write_coco, "voc": _write_voc, "label_maps": _write_label_maps}


def _peak_megabytes() -> float:
  unit = 1 if sys.platform == "darwin" else 1024
  return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20


def _measure(path: Path, need_images: bool) -> str:
  before, start = _peak_megabytes(), time.process_time()
  dataset = reading.read(reading.DataSpec(path), need_images=need_images)
  seconds, megabytes = time.process_time() - start, _peak_megabytes() - before
  return f"| {dataset.format} | {len(dataset.index.names):,} | {seconds:.1f} | {megabytes:.0f} |"


def _write_photographs(folder: Path) -> None:
  coarse = np.random.default_rng(0).integers(256, size=(60, 80, 3), dtype=np.uint8)
  Image.fromarray(coarse).resize(_LARGE, Image.Resampling.NEAREST).save(folder / "large.jpg")
  for number in range(100_000):
    if number % 500 == 0:
      (card := folder / str(number)).mkdir()
    (card / f"IMG_{number}.JPG").touch()


def _measure_photographs(folder: Path, job: str) -> str:
  Image.MAX_IMAGE_PIXELS = None
  large = Photo("", folder / "large.jpg", *_LARGE)

  def decode(_: int) -> None:
    if job == "load_reduced":
      images.load_reduced(large.path, (768, 768))
      return
    with images.reserved(large.width * large.height):
      images.load(large)

  before, start = _peak_megabytes(), time.process_time()
  with ThreadPoolExecutor(6) as pool:
    files.photographs(folder) if job == "list" else list(pool.map(decode, range(6)))
  return f"| {job} | {time.process_time() - start:.1f} | {_peak_megabytes() - before:.0f} |"


def _in_new_process(work: Callable[..., Any], *arguments: Any) -> Any:
  """A process's peak memory never falls, so each job gets a process of its own."""
  with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
    return pool.submit(work, *arguments).result()


def main(_: list[str]) -> None:
  if _PHOTOGRAPHS.value:
    print("| Job | CPU seconds | Added peak memory, MB |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
      _in_new_process(_write_photographs, Path(folder))
      for job in ("list", "load", "load_reduced"):
        print(_in_new_process(_measure_photographs, Path(folder), job), flush=True)
    return
  print("| Format | Regions | CPU seconds | Added peak memory, MB |\n| --- | --- | --- | --- |")
  if _DATA.value:
    print(_measure(Path(_DATA.value), need_images=True))
    return
  for name in _FORMATS.value:
    for regions in map(int, _REGIONS.value):
      classes = np.random.default_rng(0).choice(len(_NAMES), (regions // _PER_IMAGE, _PER_IMAGE))
      with tempfile.TemporaryDirectory() as folder:
        _in_new_process(_WRITERS[name], Path(folder), classes)
        print(_in_new_process(_measure, Path(folder), False), flush=True)


if __name__ == "__main__":
  app.run(main)
