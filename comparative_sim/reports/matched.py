"""Photographs with their regions outlined and named by matching (the paper's Fig. 7)."""

import itertools
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from comparative_sim.data.regions import Photo, Region
from comparative_sim.evaluation.evaluation import MAIN, Evaluation
from comparative_sim.reports import crops, drawing
from comparative_sim.reports.drawing import Plate

_EXAMPLES = 5
_MAX_REGIONS = 6  # More labels than this hide the photograph.
_SIDE = 800
_RIGHT, _WRONG = "#1c8a55", "#d63a2c"


def plates(evaluation: Evaluation, regions: Sequence[tuple[Photo, Region]]) -> Iterator[Plate]:
  """Yields some of the less crowded images, spread evenly from the best matched to the worst."""
  if MAIN not in evaluation.given:
    return
  task, given = evaluation.correspondence, evaluation.given[MAIN]
  spans = [slice(*ends) for ends in itertools.pairwise(task.starts.tolist())]
  # An image whose regions all share one name cannot be matched wrongly.
  legible = [s for s in spans if s.stop - s.start <= _MAX_REGIONS and len(set(task.truth[s])) > 1]
  spans = legible or sorted(spans, key=lambda span: span.stop - span.start)[:_EXAMPLES]
  is_right = given == task.truth
  spans.sort(key=lambda span: (-is_right[span].mean(), -len(set(task.truth[span]))))
  places = np.linspace(0, len(spans) - 1, min(_EXAMPLES, len(spans))).round().astype(int)
  for number, span in enumerate((spans[place] for place in places), 1):
    photo = regions[task.rows[span.start]][0]
    labelled = [
      (regions[row][1], evaluation.truth.categories[category], right)
      for row, category, right in zip(task.rows[span], given[span], is_right[span], strict=True)
    ]
    caption = f"{photo.id}: {is_right[span].sum()} of {len(labelled)} right."
    yield Plate(f"matching_example_{number}", _draw(photo, labelled), caption, photographic=True)


def _draw(photo: Photo, labelled: Sequence[tuple[Region, str, bool]]) -> Figure:
  [picture] = crops.from_photos([(photo, (0, 0, photo.width, photo.height))], _shrunk)
  figure = Figure()
  scale = figure.get_figwidth() / max(photo.width, photo.height)
  figure.set_size_inches(max(photo.width * scale, 0.1), max(photo.height * scale, 0.1))
  axes = figure.add_axes((0, 0, 1, 1))
  axes.set_axis_off()
  axes.imshow(picture, extent=(0, photo.width, photo.height, 0), interpolation="bilinear")
  axes.set_autoscale_on(False)
  for region, name, right in labelled:
    x, y, width, _ = region.box
    colour = _RIGHT if right else _WRONG
    for outline in _outlines(region):
      axes.fill(*np.add(outline, (x, y)).T, fill=False, edgecolor=colour, linewidth=1.3)
    text = drawing.short(name)
    across = (x + width / 2) / photo.width
    axes.text(
      x + width * across,
      np.clip(y, 0.1 * photo.height, photo.height),
      text if right else f"✗ {text}\nis {drawing.short(region.name)}",
      color="white",
      fontsize=7,
      horizontalalignment=("left", "center", "right")[min(int(across * 3), 2)],
      verticalalignment="bottom",
      bbox={"facecolor": colour, "linewidth": 0, "pad": 1.5, "alpha": 0.9},
    )
  return figure


def _shrunk(picture: Image.Image, _: object) -> Image.Image:
  picture.thumbnail((_SIDE, _SIDE))
  return picture


def _outlines(region: Region) -> list[np.ndarray]:
  """Returns the closed curves [points, 2] around the region, relative to its box."""
  found, _ = cv2.findContours(
    region.mask().astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
  )
  return [curve[:, 0] for curve in found]
