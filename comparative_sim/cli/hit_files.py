"""The folder of results that `search` and `rank` both write."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from etils import epy

from comparative_sim.cli import layout
from comparative_sim.storage import workdir

with epy.lazy_imports():
  from comparative_sim.search import hits

if TYPE_CHECKING:
  from comparative_sim.search.hits import Ranking


def staging(
  out: Path, inputs: Iterable[Path], *, with_gallery: bool = True, with_measures: bool = False
) -> contextlib.AbstractContextManager[Path]:
  """Returns the folder to fill. Enter it before the search, as it may refuse to write to `out`.

  An earlier gallery stays unless a new one replaces it, since a person may be marking it.
  """
  written = [layout.RANKING, layout.PHOTOS, layout.COCO_HITS]
  written += [layout.GALLERY] * with_gallery + [layout.MEASURES] * with_measures
  outdated = [] if with_measures else [layout.MEASURES]
  return workdir.updating(out, replaces=written, outdates=outdated, inputs=inputs)


def write(
  folder: Path, rankings: Sequence[Ranking], *, has_boxes: bool = True, root: Path | None = None
) -> None:
  """Writes the tables and the COCO file.

  Args:
    folder: the one that `staging` gives.
    rankings: one for each category.
    has_boxes: False for the rows of a feature file without boxes, which get no COCO file.
    root: the folder from which the COCO file names the photographs, if not by their ids.
  """
  hits.write_ranking(folder / layout.RANKING, rankings, has_boxes=has_boxes)
  hits.write_photos(folder / layout.PHOTOS, rankings)
  if has_boxes:
    hits.write_coco(folder / layout.COCO_HITS, rankings, root)
