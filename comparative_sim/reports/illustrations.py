"""Pictures of the data: its long tail of names (the paper's Fig. 1), and matching (Fig. 7)."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

import cv2
import numpy as np
from matplotlib import ticker
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from PIL import Image

from comparative_sim.evaluation.evaluation import MAIN, Evaluation
from comparative_sim.photos.regions import Photo, Region
from comparative_sim.reports import charts, crops
from comparative_sim.reports.charts import Captioned
from comparative_sim.reports.comparison import RunInfo

_CLOUD_NAMES = 70
_SMALLEST, _LARGEST = 6, 20  # Points.
_GAP = 5
_LEADING = 1.15

_EXAMPLES = 5
_MAX_REGIONS = 6  # More labels than this hide the photograph.
_SIDE = 800
_RIGHT, _WRONG = "#1c8a55", "#d63a2c"


def long_tail(evaluation: Evaluation, run: RunInfo) -> Iterator[Captioned]:
  """Yields the name cloud and the counts. A name that only test regions have counts 0."""
  every = {**dict.fromkeys(np.unique(evaluation.truth.names).tolist(), 0), **run.training_counts}
  counts = dict(sorted(every.items(), key=lambda item: (-item[1], item[0])))
  if counts:
    caption = "A sample of the names, sized by their training regions. Categories are blue."
    yield Captioned("name_cloud", _cloud(counts, set(evaluation.truth.categories)), caption)
    values = np.array(list(counts.values()))
    caption = (
      f"Names with fewer than 6 training regions: {np.sum(values < 6):,} of {len(values):,}, "
      f"counting {np.sum(values == 0):,} with none (Fig. 1)."
    )
    yield Captioned("name_counts", _counts(values), caption)


def matches(evaluation: Evaluation, regions: Sequence[tuple[Photo, Region]]) -> Iterator[Captioned]:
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
    yield Captioned(
      f"matching_example_{number}", _draw(photo, labelled), caption, photographic=True
    )


def _counts(values: np.ndarray) -> Figure:
  figure, axes = charts.chart("Names, commonest first", "Training regions")
  starts = np.flatnonzero(np.diff(values, prepend=-1))  # One step for each run of equal counts.
  axes.stairs(values[starts], [*starts, len(values)], baseline=-0.1, fill=True, color=charts.BLUE)
  axes.set_yscale("symlog", linthresh=1, linscale=0.4)  # Logarithmic, with room for 0.
  axes.set(xlim=(0, len(values)), ylim=(-0.1, max(values[0] * 1.3, 11)))
  axes.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
  axes.minorticks_off()
  axes.locator_params(axis="x", integer=True)
  axes.grid(axis="y")
  return figure


def _cloud(counts: Mapping[str, int], categories: set[str]) -> Figure:
  """Sets names in centred lines, in alphabetical order. `counts` has the commonest first."""
  names = list(counts)
  ranks = np.linspace(0, 1, _CLOUD_NAMES) ** 2 * (len(names) - 1)  # Denser at the head.
  sizes = {
    name: _SMALLEST + (_LARGEST - _SMALLEST) * math.sqrt(counts[name] / max(counts[names[0]], 1))
    for name in sorted({names[round(rank)] for rank in ranks})
  }
  figure = Figure()
  page_width = figure.get_figwidth() * 72
  texts = {name: charts.wrapped(name, int(1.4 * page_width / size)) for name, size in sizes.items()}
  widths = {name: _width(texts[name], size) + _GAP for name, size in sizes.items()}
  lines: list[list[str]] = [[]]
  for name in sizes:
    if lines[-1] and sum(widths[word] for word in [*lines[-1], name]) > page_width - 2 * _GAP:
      lines.append([])
    lines[-1].append(name)
  depths = {name: size * (1 + texts[name].count("\n")) for name, size in sizes.items()}
  heights = [_LEADING * max(depths[name] for name in line) + 2 for line in lines]
  page_height = max(figure.get_figheight() * 72, sum(heights) + 4 * _GAP)
  figure.set_figheight(page_height / 72)
  baselines = (page_height + sum(heights)) / 2 + _GAP - np.cumsum(heights)
  for line, y in zip(lines, baselines, strict=True):
    x = (page_width - sum(widths[name] for name in line)) / 2
    for name in line:
      figure.text(
        (x + widths[name] / 2) / page_width,
        y / page_height,
        texts[name],
        fontsize=sizes[name],
        color=charts.BLUE if name in categories else "#4a5058",
        horizontalalignment="center",
      )
      x += widths[name]
  return figure


def _width(text: str, size: float) -> float:
  measure, font = text_to_path.get_text_width_height_descent, FontProperties(size=size)
  return max(measure(line, font, False)[0] for line in text.split("\n"))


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
    lines = [name] if right else [f"✗ {name}", f"is {region.name}"]
    text = "\n".join(charts.wrapped(line, 28) for line in lines)
    across = (x + width / 2) / photo.width
    axes.text(
      x + width * across,
      max(y, (0.04 + 0.12 * len(text.splitlines())) / scale),  # Room above it for every line.
      text,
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
