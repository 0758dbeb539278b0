import errno
import os
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from comparative_sim.errors import InputError
from comparative_sim.storage import workdir

FIXTURES = Path(__file__).parent / "fixtures"
MINE = {"notes.txt": "mine", "checkpoint/notes/why.txt": "mine"}
OLD = {"checkpoint/a": "old", "checkpoint/b": "old", "metrics.json": "old", "scores.npz": "old"}
NEW = {"checkpoint/a": "new", "metrics.json": "new", "report.html": "new"}

# Updates copies of a workdir in turn. The n-th is killed just before its n-th call to the file
# system. Prints how many were killed.
KILLED_UPDATES = f"""
import itertools, os, shutil, signal, sys
from comparative_sim.storage import workdir
def count(event, arguments):
  global left
  if event in ("open", "os.rename", "os.remove", "os.rmdir", "os.mkdir"):
    left -= 1
    if left == 0:
      os.kill(os.getpid(), signal.SIGKILL)
for left in itertools.count(1):
  path = shutil.copytree(sys.argv[1], sys.argv[1] + str(left))
  if not os.fork():
    sys.addaudithook(count)
    with workdir.updating(path, replaces=["scores.npz", "marks.json"], resume="command") as staging:
      for name, text in {NEW!r}.items():
        (staging / name).parent.mkdir(exist_ok=True)
        (staging / name).write_text(text)
    os._exit(0)
  if os.wait()[1] != signal.SIGKILL:
    sys.exit(print(left - 1))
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
  with workdir.updating(path, **{"replaces": ["scores.npz"], **options}) as staging:
    fill(staging, files)


def leftovers(folder):
  return [entry.name for entry in folder.glob(".*") if entry.suffix not in (".lock", ".json")]


def finished(path):
  update(path, OLD)
  return fill(path, MINE)


@pytest.fixture
def path(tmp_path):
  return finished(tmp_path / "run")


def test_an_update_replaces_whole_entries_and_spares_other_files(path):
  with workdir.updating(path, replaces=["scores.npz", "absent"]) as staging:
    fill(staging, NEW | {".scratch/stage": "x"})
    assert visible(path) == OLD | MINE
  assert visible(path) == NEW | MINE
  assert not leftovers(path)


def test_a_kill_at_any_point_leaves_the_old_or_the_new_even_after_a_move(path, tmp_path):
  update(path, {"marks.json": "marked"}, replaces=[])
  old, new = visible(path), NEW | MINE | {"marks.kept.json": "marked"}
  outcomes = []
  for calls in range(
    1, 1 + int(subprocess.check_output([sys.executable, "-c", KILLED_UPDATES, path]))
  ):
    killed = tmp_path / f"run{calls}"
    assert not {"old", "new"} <= set(visible(killed).values())
    with workdir.reading(killed.rename(tmp_path / f"moved{calls}")) as moved:
      outcomes.append([old, new].index(visible(moved)))
    update(moved, replaces=["scores.npz", "marks.json"], resume="command")
    assert visible(moved) == new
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
    program = f"import {workdir.__name__} as w; w.updating({str(path)!r}).__enter__()"
    second = subprocess.run([sys.executable, "-c", program], capture_output=True)
    assert b"InputError: Another run is writing" in second.stderr
    with pytest.raises(InputError, match="Another run"):
      update(path, OLD)
  assert visible(path) == NEW | MINE


@pytest.mark.filterwarnings("ignore:.*flock")
def test_a_file_system_without_flock_still_allows_one_writer(tmp_path, monkeypatch):
  def unsupported(*_):
    raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

  monkeypatch.setattr("fcntl.flock", unsupported)
  with workdir.updating(tmp_path) as staging:
    fill(staging, NEW)
    with pytest.raises(InputError, match="Another run"):
      update(tmp_path, OLD)
  assert visible(tmp_path) == NEW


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
    update(path, replaces=["checkpoint", "metrics.json", "report.html"], overwrite=False)
  fill(path, {"figures/mine.psd": "mine"})
  update(path, {"report.html": "new"}, replaces=["report.html", "figures"], overwrite=False)


def test_results_whose_commit_was_cut_short_count_as_present(tmp_path, monkeypatch):
  rename = Path.rename
  with monkeypatch.context() as patch, pytest.raises(InputError):
    patch.setattr(Path, "rename", lambda a, b: (rename if a.name[0] == "." else no_space)(a, b))
    update(tmp_path)
  assert not visible(tmp_path)
  with pytest.raises(InputError, match="--overwrite"):
    update(tmp_path, replaces=["checkpoint"], overwrite=False)


def test_a_file_or_a_missing_folder_is_named(path):
  with pytest.raises(InputError, match=r"notes\.txt is a file"):
    update(path / "notes.txt")
  with pytest.raises(InputError, match="Not a directory"):
    update(path / "notes.txt" / "run")
  with pytest.raises(InputError, match=r"no workdir at .*typo"), workdir.reading(path / "typo"):
    pass
  assert not (path / "typo").exists()


def refusal(path, **options):
  """Returns the message of an update that must be refused on entry, and must change nothing."""
  before = {file: file.is_file() and file.read_bytes() for file in path.rglob("*")}
  with pytest.raises(InputError) as error, workdir.updating(path, **options):
    pytest.fail("The work began.")
  assert {file: file.is_file() and file.read_bytes() for file in path.rglob("*")} == before
  return str(error.value)


@pytest.mark.parametrize(
  "name",
  ["report.html", "data.json", "figures", "figures/mean_auc.pdf", "checkpoint/manifest.json"],
)
@pytest.mark.parametrize("overwrite", [False, True])
def test_anothers_file_in_the_way_is_refused_before_the_work(tmp_path, name, overwrite):
  fill(tmp_path, {name: "mine"})
  message = refusal(tmp_path, replaces=[name.partition("/")[0]], overwrite=overwrite)
  assert f"{tmp_path / name} already holds something else" in message
  assert "--overwrite" not in message


def test_a_link_is_anothers(path, tmp_path):
  (tmp_path / "checkpoint").symlink_to(path / "checkpoint")
  (tmp_path / "report.html").symlink_to("nowhere")
  for name in ("checkpoint", "report.html"):
    assert "something else" in refusal(tmp_path, replaces=[name])


@pytest.mark.parametrize("mine", ["labels/a.txt", "labels", "labels/a.txt/inside"])
def test_a_file_that_is_in_the_way_at_the_end_loses_neither_it_nor_the_work(tmp_path, mine):
  updating = workdir.updating(tmp_path, resume="command")
  with pytest.raises(InputError, match="something else"), updating as staging:
    fill(staging, {"labels/a.txt": "new"})
    fill(tmp_path, {mine: "mine"})
  assert visible(tmp_path) == {mine: "mine"}
  shutil.move(tmp_path / "labels", tmp_path / "moved")
  update(tmp_path, {}, resume="command")
  assert visible(tmp_path)["labels/a.txt"] == "new"


def test_only_our_outdated_files_go(path):
  update(path / "evaluations/other", {"figures/a.svg": "old"})
  update(path / "evaluations/more", {"figures/a.svg": "old"})
  mine = {"evaluations/more/figures/b.svg": "mine", "sweep.csv": "mine"}
  table(path / "checkpoint/regions.csv", "another command's")
  update(fill(path, mine), outdates=["evaluations", "sweep.csv"])
  assert visible(path).pop("checkpoint/regions.csv").endswith("another command's")
  assert visible(path).items() >= (NEW | MINE | mine).items()
  assert not (path / "evaluations/more/figures/a.svg").exists()
  assert not (path / "evaluations/other").exists()


@pytest.mark.parametrize("given", ["metrics.json", "checkpoint", "../link", "../hard"])
def test_an_input_is_never_replaced_even_if_we_wrote_it(path, given):
  (path.parent / "link").symlink_to(path / "metrics.json")
  (path.parent / "hard").hardlink_to(path / "metrics.json")
  options = {"replaces": ["metrics.json"], "outdates": ["checkpoint"]}
  assert "is an input" in refusal(path, **options, inputs=[path / given])
  update(path, **options, inputs=[path, path.parent, path / "notes.txt", path / "absent"])


def test_another_runs_folder_is_refused(path, tmp_path):
  assert "another run's" in refusal(path, replaces=["metrics.json"], run=tmp_path)
  update(path, run=path / ".." / path.name)
  update(tmp_path / "paper", run=path)


def test_an_edited_file_is_kept_and_one_that_is_not_listed_is_refused(
  tmp_path, caplog, monkeypatch
):
  monkeypatch.setattr(workdir.log, "propagate", True)
  header = "rank,image,x,y,width,height,score\n"
  update(tmp_path, {"ranking.csv": header})
  for edit in "ab":
    update(fill(tmp_path, {"ranking.csv": header + edit}), {"ranking.csv": header})
  assert visible(tmp_path) == {
    "ranking.csv": header,
    "ranking.kept.csv": header + "a",
    "ranking.kept-2.csv": header + "b",
  }
  assert "kept as ranking.kept-2.csv" in caplog.text
  (tmp_path / ".comparative-sim.json").unlink()
  assert "something else" in refusal(tmp_path, replaces=["ranking.csv"])


def test_marks_grow_without_copies_but_never_just_go(tmp_path):
  first, second, downloaded = (f'{{"format": "comparative-sim marks", "n": {n}}}' for n in "123")
  for history in (first, second):
    update(tmp_path, {"marks.json": history})
  assert visible(tmp_path) == {"marks.json": second}
  update(fill(tmp_path, {"marks.json": downloaded}), {"marks.json": first})
  update(tmp_path, {}, outdates=["marks.json"])
  assert visible(tmp_path) == {"marks.kept.json": downloaded, "marks.kept-2.json": first}


@pytest.mark.parametrize("name", [".partial", ".commit"])
def test_anothers_folder_with_the_name_of_our_scratch_stays(tmp_path, name):
  fill(tmp_path, {f"{name}/download": "mine"})
  assert "in the way" in refusal(tmp_path)


def test_a_run_that_lost_its_hashes_gets_a_new_model_and_keeps_every_result(tmp_path):
  path = shutil.copytree(FIXTURES / "outputs1", tmp_path / "run")
  shutil.copytree(FIXTURES / "format1/sift/checkpoint", path / "checkpoint")
  report = (path / "report.html").read_bytes()
  fill(path, {"checkpoint/arrays/notes.txt": "mine"})
  update(path, {"checkpoint/manifest.json": "new"}, replaces=["checkpoint"])
  assert visible(path / "checkpoint") == {"manifest.json": "new", "arrays/notes.txt": "mine"}
  update(path, {"report.html": "new"}, replaces=["report.html"])
  assert (path / "report.kept.html").read_bytes() == report


def test_a_file_that_is_open_in_excel_is_named_before_the_work(tmp_path, monkeypatch):
  update(tmp_path, {"categories.csv": "old"})
  real = Path.open

  def locked(file, mode="r", *others, **options):
    if file.suffix == ".csv" and mode != "rb":
      raise PermissionError(errno.EACCES, "Permission denied", str(file))
    return real(file, mode, *others, **options)

  monkeypatch.setattr(Path, "open", locked)
  message = refusal(tmp_path, replaces=["categories.csv"])
  assert re.search(r"categories\.csv.*Excel", message)
  assert "space" not in message


def table(path, row, **options):
  with workdir.updating_table(path, ("image", "name"), **options) as draft:
    draft.write_text(f"image,name\n{row}")


def test_a_table_replaces_its_own_and_keeps_edits(tmp_path):
  path = tmp_path / "new/regions.csv"
  for row in "ab":
    table(path, row)
  assert visible(tmp_path / "new") == {"regions.csv": "image,name\nb"}
  path.write_text("image,name,note\nb,mine")
  table(path, "c")
  assert visible(tmp_path / "new") == {
    "regions.csv": "image,name\nc",
    "regions.kept.csv": "image,name,note\nb,mine",
  }
  assert not leftovers(path.parent)


def test_a_table_replaces_no_other_kind_of_file_and_no_input(path):
  table(path / "regions.csv", "a")
  before = visible(path)
  for name, options, message in [
    ("notes.txt", {}, "something else"),
    ("metrics.json", {}, "something else"),
    ("checkpoint", {}, "is a folder"),
    ("regions.csv", {"inputs": [path / "regions.csv"]}, "is an input"),
    ("regions.csv", {"overwrite": False}, "--overwrite"),
  ]:
    with pytest.raises(InputError, match=message):
      table(path / name, "b", **options)
  with pytest.raises(KeyError), workdir.updating_table(path / "new/a.csv", ["image"]):
    raise KeyError
  assert visible(path) == before
  assert not (path / "new").exists()
