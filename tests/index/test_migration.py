import contextlib
import shutil
import sqlite3

import numpy as np
import pytest

from comparative_sim.features import columns
from comparative_sim.index.categories import Query
from comparative_sim.index.collection import Collection
from tests.index.helpers import FIXTURES, judged, shown

ROW = np.dtype(
  [
    ("photograph", "<u4"), ("box", "<i4", 4), ("objectness", "<f4"), ("shift", "<f4"),
    ("scale", "<f4"), ("steps", "<f4", 2), ("embedding", "i1", 16), ("appearance", "i1", 16),
  ]
)  # fmt: skip


@pytest.fixture
def old(tmp_path):
  return shutil.copytree(FIXTURES / "index1", tmp_path / "my.index")


def check_whole(index):
  assert shown(index) == [photo.id for _, photo in index.photos()] == ["a.png", "b/c.png"]
  assert index.queries() == [Query("blob", like=("spot",), use_name=False)]
  assert judged(index) == [("a.png", (110, 31, 40, 37), "right")]
  rows, parts = np.fromfile(FIXTURES / "index1/rows.bin", ROW), index.snapshot().parts
  for name, field in (("boxes", "box"), ("patches.boxes", "appearance")):
    part = parts[name]
    assert part.counts.tolist() == [16, 16]
    records = np.concatenate([part.records[start : start + 16] for start in part.starts])
    np.testing.assert_array_equal(records[field if name == "boxes" else "values"], rows[field])


def test_format_1_opens_whole_without_networks_or_photographs(old):
  check_whole(Collection(old))
  check_whole(index := Collection(old))
  assert not (old / "rows.bin").exists()
  with contextlib.closing(sqlite3.connect(FIXTURES / "index1/catalogue.sqlite")) as database:
    (row,) = np.frombuffer(database.execute("SELECT row FROM marks").fetchone()[0], ROW)
  (described,) = index.described(index.marks())
  np.testing.assert_allclose(
    columns.dequantised(described["patches"][None])[0], row["appearance"] * row["steps"][1]
  )
