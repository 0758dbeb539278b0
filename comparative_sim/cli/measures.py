"""What `search --truth` prints and writes."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from pathlib import Path

from etils import epy

from comparative_sim import names

with epy.lazy_imports():
  from comparative_sim.index import truth
  from comparative_sim.search import measuring

_MEASURES_VERSION = 1
_FEW = 5  # Photographs of a category, below which its figures are rough.
_MOST_LINES = 30


def write(path: Path, measured: Mapping[str, measuring.Comparison]) -> None:
  def plain(measures: measuring.Measures | None) -> dict[str, float | None] | None:
    return measures and {k: None if math.isnan(v) else v for k, v in measures._asdict().items()}

  def entry(found: measuring.Comparison) -> dict[str, object]:
    return found._asdict() | {"search": plain(found.search), "name_alone": plain(found.name_alone)}

  document = {
    "format": "comparative-sim search measures",
    "format_version": _MEASURES_VERSION,
    "mean": entry(measuring.mean(measured.values())) if measured else None,
    "categories": {category: entry(found) for category, found in measured.items()},
  }
  path.write_text(json.dumps(document, indent=1), "ascii")


def table(
  measured: Mapping[str, measuring.Comparison], searched: int, annotated: truth.Truth, indexed: int
) -> list[str]:
  if not measured:
    known = ", ".join(sorted(annotated.objects)[:10])
    return [f"Nothing was measured: --truth has no searched category. Its names include {known}."]

  def cells(measures: measuring.Measures | None) -> str:
    return "".join(
      f"{'-' if math.isnan(v) else f'{v:.3f}':>10}" for v in measures or [math.nan] * 3
    )

  rows = list(measured.items()) if len(measured) <= _MOST_LINES else []
  if len(measured) > 1:
    rows.append((f"Mean of {len(measured):,}", measuring.mean(measured.values())))
  width = max(len("Category"), *(len(name) for name, _ in rows))
  titles = f"{'Photo AP':>10}{'Box AP':>10}{'P@10':>10}"
  lines = [
    f"{'':{width + 8}}{'This search':>30}{'The name alone':>30}",
    f"{'Category':{width}}{'Photos':>8}{titles}{titles}",
    *(
      f"{name:{width}}{c.photographs:8,}{cells(c.search)}{cells(c.name_alone)}" for name, c in rows
    ),
    "AP: average precision. P@10: the share of the best ten photographs that hold the category.",
  ]
  few = sum(each.photographs < _FEW for each in measured.values())
  unmeasured, unlisted = searched - len(measured), indexed - annotated.photographs
  remarks = {
    f"Figures on fewer than {_FEW} photographs are rough: {names.counted(few, 'category')}.": few,
    f"Not measured, as --truth has none of them: {unmeasured:,}.": unmeasured,
    f"Photographs that --truth does not list count as holding nothing: {unlisted:,}.": unlisted,
  }
  return lines + [remark for remark, applies in remarks.items() if applies]
