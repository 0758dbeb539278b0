"""Pictures of how unevenly the training regions are spread over names (the paper's Fig. 1)."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib import ticker
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from comparative_sim.reports import drawing
from comparative_sim.reports.context import Context
from comparative_sim.reports.drawing import Plate

_CLOUD_NAMES = 70
_SMALLEST, _LARGEST = 6, 20  # Points.
_GAP = 5
_LEADING = 1.15


def plates(context: Context) -> Iterator[Plate]:
  """Yields the name cloud and the counts."""
  ranked = sorted(context.training_counts.items(), key=lambda item: (-item[1], item[0]))
  counts = {name: count for name, count in ranked if count}
  if counts:
    categories = {category.name for category in context.table}
    caption = "A sample of names, sized by training regions. The table's categories are blue."
    yield Plate("name_cloud", _cloud(counts, categories), caption)
    rare = sum(count < 6 for count in counts.values())
    caption = f"Names with fewer than 6 training regions: {rare:,} of {len(counts):,} (Fig. 1)."
    yield Plate("name_counts", _counts(counts), caption)


def _counts(counts: Mapping[str, int]) -> Figure:
  figure, axes = drawing.chart("Names, commonest first", "Training regions")
  values = np.array(list(counts.values()))
  starts = np.flatnonzero(np.diff(values, prepend=0))  # One step for each run of equal counts.
  axes.stairs(values[starts], [*starts, len(values)], baseline=0.7, fill=True, color=drawing.BLUE)
  axes.set(yscale="log", xlim=(0, len(values)), ylim=(0.7, max(values[0] * 1.3, 11)))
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
    name: _SMALLEST + (_LARGEST - _SMALLEST) * math.sqrt(counts[name] / counts[names[0]])
    for name in sorted({names[round(rank)] for rank in ranks})
  }
  figure = Figure()
  page_width = figure.get_figwidth() * 72
  widths = {name: _width(drawing.short(name), size) + _GAP for name, size in sizes.items()}
  lines: list[list[str]] = [[]]
  for name in sizes:
    if lines[-1] and sum(widths[word] for word in [*lines[-1], name]) > page_width - 2 * _GAP:
      lines.append([])
    lines[-1].append(name)
  heights = [_LEADING * max(sizes[name] for name in line) + 2 for line in lines]
  page_height = max(figure.get_figheight() * 72, sum(heights) + 4 * _GAP)
  figure.set_figheight(page_height / 72)
  baselines = (page_height + sum(heights)) / 2 + _GAP - np.cumsum(heights)
  for line, y in zip(lines, baselines, strict=True):
    x = (page_width - sum(widths[name] for name in line)) / 2
    for name in line:
      figure.text(
        (x + widths[name] / 2) / page_width,
        y / page_height,
        drawing.short(name),
        fontsize=sizes[name],
        color=drawing.BLUE if name in categories else "#4a5058",
        horizontalalignment="center",
      )
      x += widths[name]
  return figure


def _width(text: str, size: float) -> float:
  return text_to_path.get_text_width_height_descent(text, FontProperties(size=size), False)[0]
