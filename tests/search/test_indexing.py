import builtins
import io
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import comparative_sim as cs
from comparative_sim.search import catalogue, indexing
from comparative_sim.search.catalogue import Catalogue

FIXTURE = Path(__file__).parents[1] / "index" / "fixtures" / "index1"


def update(home, **keywords):
  return indexing.update(home / "my.index", home / "photos", **keywords)


def listed(index, **keywords):
  hits = index.search("cat", top=100, **keywords).hits
  return [(hit.photo.id, hit.box, round(hit.score, 3)) for hit in hits]


def test_an_update_with_nothing_new_opens_no_photograph(home, monkeypatch):
  (home / "photos/damaged.jpg").write_bytes(b"\xff\xd8 not much of a picture")
  (home / "photos/notes.txt").touch()
  first = update(home)
  assert (list(first.skipped), first.passed_over) == (["damaged.jpg"], {".txt": 1})
  opened, real = [], io.open
  for module in (io, builtins):
    monkeypatch.setattr(
      module, "open", lambda f, *a, **k: opened.append(str(f)) or real(f, *a, **k)
    )
  assert update(home) == first
  assert not [path for path in opened if "photos" in path]
  os.utime(home / "photos/trip0/0.bmp")
  update(home)
  assert str(home / "photos/trip0/0.bmp") in opened


def test_a_photograph_is_known_by_its_content(home, index, passes):
  hit = index.search("cat").hits[0]
  index.mark("cat", hit.digest, hit.box, "wrong")
  before = listed(index)
  (home / "photos/sorted").mkdir()
  moved = hit.photo.path.rename(home / "photos/sorted/a.bmp")
  shutil.copy(moved, home / "photos/sorted/a - Copy.bmp")
  assert update(home)[:4] == (6, 0, 1, 1)
  assert not passes
  assert [mark.image for mark in index.marks()] == ["sorted/a.bmp"]
  renamed = [("sorted/a.bmp" if name == hit.photo.id else name, *rest) for name, *rest in before]
  assert listed(index) == renamed


def test_a_new_picture_at_an_old_path_inherits_nothing(home, index, draw, passes):
  hit = index.search("cat").hits[0]
  index.mark("cat", hit.digest, hit.box, "right")
  assert hit.photo.id not in [name for name, *_ in listed(index)]
  status = hit.photo.path.stat()
  draw(hit.photo.path, 99)  # Of the same size, since it is not compressed.
  os.utime(hit.photo.path, ns=(status.st_atime_ns, status.st_mtime_ns))
  update(home)
  assert len(passes) == 1
  assert hit.photo.id in [name for name, *_ in listed(index)]
  assert [mark.path for mark in index.marks()] == [None]


def test_deleted_photographs_leave_but_an_unplugged_drive_deletes_nothing(home, index, passes):
  before = listed(index)
  (home / "photos").rename(home / "drive")
  with pytest.raises(cs.InputError, match="no folder"):
    update(home)
  (home / "photos").mkdir()  # The mount point.
  with pytest.raises(cs.InputError, match="holds no photograph"):
    update(home)
  assert listed(index) == before
  (home / "drive/trip0").rename(home / "photos/trip0")
  for _ in ("before the update", "after it"):
    assert {name[:5] for name, *_ in listed(index)} == {"trip0"}
    update(home)
  (home / "drive/trip1").rename(home / "photos/trip1")
  update(home)
  assert (listed(index), passes) == (before, [])


def test_it_goes_on_after_an_interruption_and_can_be_searched_meanwhile(
  home, index, tiny, monkeypatch, passes
):
  append, sizes = Catalogue.append, []

  def interrupted(self, photographs):
    append(self, photographs)
    sizes.append(len({name for name, *_ in listed(cs.Index(self.folder))}))
    with pytest.raises(cs.InputError, match="being indexed"):
      indexing.update(self.folder, home / "photos")
    if len(sizes) == 2:
      with (self.folder / catalogue.ROWS).open("ab") as file:
        file.write(b"half of the next photograph")
      raise KeyboardInterrupt

  with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
    patch.setattr(Catalogue, "append", interrupted)
    cs.Index.build(home / "photos", home / "other.index", preset="quick", **tiny)
  passes.clear()
  resumed = cs.Index.build(home / "photos", home / "other.index")
  assert (sizes, len(passes)) == ([1, 2], 4)
  assert listed(resumed) == listed(index)


def test_an_index_moves_alone_or_with_its_photographs(home, index):
  before = listed(index)
  (home / "new").mkdir()
  (home / "my.index").rename(home / "new/my.index")
  assert cs.Index(home / "new/my.index").root == home / "photos"
  (home / "photos").rename(home / "new/photos")
  assert cs.Index(home / "new/my.index").root == home / "new/photos"
  assert listed(cs.Index(home / "new/my.index")) == before


def test_features_of_other_weights_are_never_mixed(home, tiny, draw):
  copy = shutil.copytree(tiny["detector"], home / "detector")
  update(home, detector=str(copy))  # The same weights in another place.
  tensors = safetensors.numpy.load_file(copy / "model.safetensors")
  tensors["class_head.dense0.bias"] += 1
  safetensors.numpy.save_file(tensors, copy / "model.safetensors")
  draw(home / "photos/new.bmp", 50)
  for attempt in (lambda: update(home), lambda: cs.Index(home / "my.index").search("dog")):
    with pytest.raises(cs.InputError, match="made with other weights"):
      attempt()
  with pytest.raises(cs.InputError, match="preset quick, not default"):
    update(home, preset="default")
  assert update(home, detector=tiny["detector"]).described == 1


def test_what_is_no_index_is_refused_and_left_alone(home, tiny):
  with pytest.raises(cs.InputError, match="is no index"):
    cs.Index.build(home / "photos", home / "photos/trip0", **tiny)
  assert len(list((home / "photos/trip0").iterdir())) == 3
  with pytest.raises(cs.InputError, match="no index at"):
    cs.Index(home / "absent")
  (home / "my.index" / catalogue.ROWS).write_bytes(b"cut short")
  with pytest.raises(cs.InputError, match="damaged"):
    cs.Index(home / "my.index").search("cat")
  with sqlite3.connect(home / "my.index" / catalogue.DATABASE) as database:
    database.execute("PRAGMA user_version = 2")
  with pytest.raises(cs.InputError, match="Upgrade"):
    cs.Index(home / "my.index")


def test_format_1_opens_whole():
  index = cs.Index(FIXTURE)
  assert [photo.id for _, photo in index.photos()] == ["a.png", "b/c.png"]
  assert index.queries() == [cs.Query("blob", like=("spot",), use_name=False)]
  assert [(mark.image, mark.verdict) for mark in index.marks()] == [("a.png", "right")]
  assert {hit.photo.id for hit in index.search("blob", like=()).hits} == {"b/c.png"}


def test_a_job_of_two_processes_with_two_devices_each_makes_the_same_index(home, index, tiny):
  with socket.socket() as probe:
    probe.bind(("127.0.0.1", 0))
    address = f"127.0.0.1:{probe.getsockname()[1]}"
  flags = {"data": home / "photos", "index": home / "job.index", "preset": "quick", **tiny}
  flags |= {"coordinator": address, "num_processes": 2}
  words = [sys.executable, "-m", "comparative_sim", "index"]
  words += [f"--{flag}={value}" for flag, value in flags.items()]
  environment = {**os.environ, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
  job = [subprocess.Popen([*words, f"--process_id={n}"], env=environment) for n in range(2)]
  try:
    assert [process.wait(300) for process in job] == [0, 0]
  finally:
    for process in job:
      process.kill()
  together, alone = listed(cs.Index(home / "job.index")), listed(index)
  assert [hit[:2] for hit in together] == [hit[:2] for hit in alone]
  np.testing.assert_allclose([hit[2] for hit in together], [hit[2] for hit in alone], atol=0.02)
