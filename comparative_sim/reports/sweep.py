"""A sweep's cells as a table and a plot."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from comparative_sim.annotations import sheets
from comparative_sim.reports import charts


class Combination(NamedTuple):
  """One combination of the grid's values, and its mean AUCs. None: there was nothing to measure."""

  values: Mapping[str, Any]
  validation_auc: float
  test_auc: float | None
  test_auc_no_example: float | None


def write(folder: Path, cells: Sequence[Combination], chosen: Combination) -> None:
  """Writes `sweep.csv`, `sweep.svg` and `sweep.pdf`."""
  header = [*chosen.values, *Combination._fields[1:], "chosen"]
  rows = ([*cell.values.values(), *cell[1:], int(cell is chosen)] for cell in cells)
  sheets.write_csv(folder / "sweep.csv", header, rows)
  with charts.styled():
    charts.save(folder, charts.Captioned("sweep", _plot(cells, chosen), ""))


def _plot(cells: Sequence[Combination], chosen: Combination) -> Figure:
  """A panel a key, with a dot for every cell, and a line through the best at each value."""
  keys = list(chosen.values)
  figure = Figure(figsize=(1 + 2.3 * len(keys), 2.8), layout="constrained")
  panels = figure.subplots(1, len(keys), sharey=True, squeeze=False)[0]
  for axes, key in zip(panels, keys, strict=True):
    values = list(dict.fromkeys(cell.values[key] for cell in cells))
    places = [values.index(cell.values[key]) for cell in cells]
    best = [max(c.validation_auc for c in cells if c.values[key] == value) for value in values]
    axes.plot(places, [cell.validation_auc for cell in cells], ".", color=charts.GREY, label="Cell")
    axes.plot(best, color=charts.BLUE, label="Best at this value")
    place = values.index(chosen.values[key])
    axes.plot(place, chosen.validation_auc, "o", color=charts.INK, fillstyle="none", label="Chosen")
    axes.set_xticks(range(len(values)), [charts.wrapped(str(value), 12) for value in values])
    axes.set_xlabel(key)
    axes.grid(axis="y")
  panels[0].set_ylabel("Validation AUC")
  figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
  return figure
