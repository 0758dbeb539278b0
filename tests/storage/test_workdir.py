import errno
import itertools
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from comparative_sim.errors import InputError
from comparative_sim.storage import workdir

MINE = {"notes.txt": "mine"}
OLD = {"checkpoint/a": "old", "checkpoint/b": "old", "metrics.json": "old", "scores.npz": "old"}
NEW = {"checkpoint/a": "new", "metrics.json": "new", "report.html": "new"}

# Updates a workdir, and kills itself just before its n-th call to the file system.
KILLED_UPDATE = f"""
import os, signal, sys
from comparative_sim.storage import workdir
left = int(sys.argv[2])
def count(event, arguments):
  global left
  if event in ("open", "os.rename", "os.remove", "os.rmdir", "os.mkdir"):
    left -= 1
    if left == 0:
      os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count)
with workdir.updating(sys.argv[1], replaces=["scores.npz"], resume="command") as staging:
  for name, text in {NEW!r}.items():
    (staging / name).parent.mkdir(exist_ok=True)
    (staging / name).write_text(text)
"""


def fill(folder, files):
  for name, text in files.items():
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)
  return folder


def visible(folder):
  files = {file.relative_to(folder).as_posix(): file for file in folder.rglob("*")}
  return {name: f.read_text() for name, f in files.items() if f.is_file() and name[0] != "."}


def update(path, files=NEW, **options):
  with workdir.updating(path, replaces=["scores.npz"], **options) as staging:
    fill(staging, files)


def leftovers(folder):
  return [entry.name for entry in folder.glob(".*") if entry.suffix != ".lock"]


@pytest.fixture
def path(tmp_path):
  return fill(tmp_path / "run", OLD | MINE)


def test_an_update_replaces_whole_entries_and_spares_other_files(path):
  with workdir.updating(path, replaces=["scores.npz", "absent"]) as staging:
    fill(staging, NEW | {".scratch/stage": "x"})
    assert visible(path) == OLD | MINE
  assert visible(path) == NEW | MINE
  assert not leftovers(path)


def test_a_link_is_replaced_and_its_target_kept(tmp_path):
  elsewhere = fill(tmp_path / "elsewhere", MINE)
  (tmp_path / "run").mkdir()
  (tmp_path / "run/checkpoint").symlink_to(elsewhere)
  update(tmp_path / "run")
  assert (visible(tmp_path / "run"), visible(elsewhere)) == (NEW, MINE)


def test_a_kill_at_any_point_leaves_the_old_or_the_new_even_after_a_move(tmp_path):
  outcomes = []
  for calls in itertools.count(1):
    path = fill(tmp_path / f"run{calls}", OLD | MINE)
    status = subprocess.run([sys.executable, "-c", KILLED_UPDATE, path, str(calls)]).returncode
    if status == 0:
      break
    assert status == -signal.SIGKILL
    assert not {"old", "new"} <= set(visible(path).values())
    with workdir.reading(path.rename(tmp_path / f"moved{calls}")) as moved:
      outcomes.append([OLD | MINE, NEW | MINE].index(visible(moved)))
    update(moved, resume="command")
    assert visible(moved) == NEW | MINE
    assert not leftovers(moved)
  assert outcomes == sorted(outcomes)
  assert min(outcomes.count(0), outcomes.count(1)) > 5


@pytest.mark.parametrize(
  ("first", "second", "kept"),
  [("a", "a", True), ("a", "b", False), ("a", None, False), (None, None, False)],
)
def test_only_the_same_command_resumes_an_interrupted_one(path, first, second, kept):
  with pytest.raises(KeyboardInterrupt), workdir.updating(path, resume=first) as staging:
    fill(staging, {".features": "done"})
    raise KeyboardInterrupt
  with workdir.updating(path, resume=second) as staging:
    assert (staging / ".features").exists() == kept


def test_bad_input_leaves_no_new_folder_but_keeps_one_that_was_there(tmp_path):
  (tmp_path / "empty").mkdir()
  for path in (tmp_path / "runs/new", tmp_path / "empty"):
    with pytest.raises(InputError, match="bad"), workdir.updating(path, resume="a") as staging:
      fill(staging, NEW)
      raise InputError("bad")
  assert [entry.name for entry in tmp_path.iterdir()] == ["empty"]


def no_space(*_):
  raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize(("owner", "call"), [(Path, "write_text"), (os, "fsync"), (Path, "rename")])
def test_a_full_disk_keeps_the_old_results(path, monkeypatch, owner, call):
  monkeypatch.setattr(owner, call, no_space)
  with pytest.raises(InputError, match="No space left"):
    update(path)
  with workdir.reading(path):
    assert visible(path) == OLD | MINE


def test_a_second_writer_is_refused_and_harms_nothing(path):
  with workdir.updating(path, replaces=["scores.npz"]) as staging:
    fill(staging, NEW)
    second = subprocess.run([sys.executable, "-c", KILLED_UPDATE, path, "0"], capture_output=True)
    assert b"InputError: Another run is writing" in second.stderr
    with pytest.raises(InputError, match="Another run"):
      update(path, OLD)
  assert visible(path) == NEW | MINE


def test_a_commit_waits_for_a_reader(path):
  staged, reader_is_in = threading.Event(), threading.Event()

  def write():
    with workdir.updating(path, replaces=["scores.npz"]) as staging:
      fill(staging, NEW)
      staged.set()
      reader_is_in.wait()

  writer = threading.Thread(target=write)
  writer.start()
  staged.wait()
  with workdir.reading(path):
    reader_is_in.set()
    writer.join(0.3)
    assert visible(path) == OLD | MINE
  writer.join()
  assert visible(path) == NEW | MINE


def test_one_thread_may_nest_reading_and_updating_either_way(path):
  with workdir.reading(path), workdir.updating(path) as staging, workdir.reading(path):
    fill(staging, {"metrics.json": "new"})
  assert visible(path)["metrics.json"] == "new"


def test_a_read_only_workdir_is_read_but_not_updated(path):
  path.chmod(0o555)
  if os.access(path, os.W_OK):
    pytest.skip("this user can write anywhere")
  with workdir.reading(path) as folder:
    assert visible(folder) == OLD | MINE
  with pytest.raises(InputError, match="Permission denied"):
    update(path)


def test_results_are_overwritten_only_on_request(path):
  with pytest.raises(InputError, match=r"holds checkpoint, metrics\.json\..*--overwrite"):
    workdir.require_free(path, ["checkpoint", "metrics.json", "report.html"], overwrite=False)
  workdir.require_free(path, ["checkpoint"], overwrite=True)
  workdir.require_free(path, ["report.html"], overwrite=False)
  workdir.require_free(path / "new", ["checkpoint"], overwrite=False)


def test_results_whose_commit_was_cut_short_count_as_present(tmp_path, monkeypatch):
  rename = Path.rename
  with monkeypatch.context() as patch, pytest.raises(InputError):
    patch.setattr(Path, "rename", lambda a, b: (rename if a.name[0] == "." else no_space)(a, b))
    update(tmp_path)
  assert not visible(tmp_path)
  with pytest.raises(InputError, match="--overwrite"):
    workdir.require_free(tmp_path, ["checkpoint"], overwrite=False)


def test_a_file_or_a_missing_folder_is_named(path):
  with pytest.raises(InputError, match=r"notes\.txt is a file"):
    workdir.require_free(path / "notes.txt", [], overwrite=True)
  with pytest.raises(InputError, match="Not a directory"):
    update(path / "notes.txt" / "run")
  with pytest.raises(InputError, match=r"no workdir at .*typo"), workdir.reading(path / "typo"):
    pass
  assert not (path / "typo").exists()
