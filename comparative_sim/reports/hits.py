# SHIM: now search/hits.py.
from pathlib import Path
from typing import Any

from comparative_sim.search.hits import NO_BOX, write_coco, write_ranking  # noqa: F401


def write_table(path: Path, searches: Any, *, has_boxes: bool) -> None:
  write_ranking(path, searches, has_boxes=has_boxes, with_category=len(searches) > 1)
