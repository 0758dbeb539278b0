"""No verb deletes or replaces a file that it did not write, or its own input."""

import json
import shutil

import pytest

from comparative_sim import index_api
from comparative_sim.index import marks


@pytest.fixture
def refused(cli, results, tmp_path):
  """Returns the message of a command that must fail and leave every file as it was."""

  def files():
    return {
      file: data for file, data in results(tmp_path).files().items() if file.suffix != ".lock"
    }

  def refusal(verb, **flags):
    before = files()
    message = cli.refusal(verb, **flags)
    assert files() == before
    return message

  return refusal


def mine(file, text="mine"):
  file.parent.mkdir(parents=True, exist_ok=True)
  file.write_text(text)
  return file


def test_every_verb_refuses_a_users_file_before_it_reads_the_data(refused, feature_run, tmp_path):
  unread = {"data": mine(tmp_path / "damaged.npz")}
  out, run = tmp_path / "paper", {"workdir": feature_run}
  found = {**run, **unread, "category": "rare 0", "out": out}
  for verb, name, flags in [
    ("run", "report.html", {**unread, "workdir": out, "overwrite": True}),
    ("run", "config.json", {**unread, "workdir": out}),
    ("run", "suggested.csv", {**unread, "workdir": out, "overwrite": True}),
    ("run", "demo/similar.csv", {"workdir": out, "overwrite": True}),
    ("sweep", "sweep.csv", {**unread, "workdir": out, "overwrite": True}),
    ("evaluate", "report.html", {**run, "out": out}),
    ("evaluate", "figures/mean_auc.pdf", {**run, "out": out}),
    ("rank", "ranking.csv", found),
    ("rank", "hits.json", found),
    ("rank", "gallery.html", found),
    ("match", "a.csv", {**run, **unread, "out": out / "a.csv"}),
    ("suggest", "a.csv", {**unread, "out": out / "a.csv", "overwrite": True}),
    ("inspect", "a.csv", {**unread, "regions": out / "a.csv"}),
  ]:
    file = mine(out / name)
    assert f"{file} already holds something else" in refused(verb, **flags), verb
    shutil.rmtree(out)


def test_no_verb_replaces_its_input(refused, cli, feature_run, feature_job, tmp_path):
  annotations = mine(tmp_path / "project/data.json", json.dumps({"images": []}))
  for overwrite in (False, True):
    message = refused("run", data=annotations, workdir=annotations.parent, overwrite=overwrite)
    assert "is an input" in message
    assert "--overwrite" not in message
  own = {"config": feature_run / "config.json", "config.seed": 1}
  assert "is an input" in refused("run", **feature_job | own, workdir=feature_run, overwrite=True)

  data, table = feature_job["data"], tmp_path / "table.csv"
  cli.inspect(data=data, regions=table)
  assert "is an input" in refused("inspect", data=table, regions=table)
  search = {"workdir": feature_run, "category": "rare 0", "out": tmp_path / "found"}
  cli.rank(**search, data=data)
  assert "is an input" in refused("rank", **search, data=tmp_path / "found/hits.json")
  cli.match(workdir=feature_run, data=data)
  matches = feature_run / "matches.csv"
  assert "is an input" in refused("match", workdir=feature_run, data=data, names=matches)


@pytest.fixture
def marked(cli, demo, tmp_path):
  """An index of three photographs, with a confirmed box on each."""
  photos, path = tmp_path / "project/images", tmp_path / "my.index"
  photos.mkdir(parents=True)
  for file in sorted(demo.photos.iterdir())[:3]:
    shutil.copy(file, photos)
  cli.index(data=photos, index=path, preset="windows")
  index = index_api.Index(path)
  for file, category in zip(sorted(photos.iterdir()), ["fox", "fox", "owl"], strict=True):
    index.mark(category, marks.digest(file), (10, 10, 50, 50), "right")
  return path


def test_index_search_and_export_refuse_a_users_file(cli, refused, marked, tmp_path):
  cli.export(index=marked, out=(trial := tmp_path / "trial"), format="yolo")
  picture, labels = (min(trial.glob(f"{kind}/*/*.*")) for kind in ("images", "labels"))
  out, photos = tmp_path / "paper", tmp_path / "project/images"
  search = {"category": "fox", "keep_confirmed": True, "truth": mine(tmp_path / "tags.csv")}
  for verb, name, flags in [
    *(("search", name, search) for name in ("ranking.csv", "photos.csv", "hits.json")),
    *(("search", name, search) for name in ("gallery.html", "truth.json")),
    ("export", "annotations.json", {}),
    ("export", "annotations.csv", {"format": "csv"}),
    ("export", "data.yaml", {"format": "yolo"}),
    ("export", picture.relative_to(trial), {"format": "yolo"}),
    ("export", labels.relative_to(trial), {"format": "yolo"}),
    ("export", "originals.csv", {}),
    ("export", "megadetector.json", {"format": "megadetector"}),
    ("export", "marks.json", {"format": "marks"}),
  ]:
    file = mine(out / name)
    assert f"{file} already holds something else" in refused(verb, index=marked, out=out, **flags)
    shutil.rmtree(out)
  for taken in (photos, mine(out / "rows.bin").parent, mine(tmp_path / "notes.txt")):
    assert "is no index" in refused("index", data=photos, index=taken, preset="windows")
  assert "catalogue.sqlite" in refused(
    "index", data=photos, index=mine(out / "catalogue.sqlite").parent
  )


def test_an_export_spares_the_photographs_that_it_is_made_from(cli, refused, marked, tmp_path):
  assert "is an input" in refused("export", index=marked, out=tmp_path / "project", format="yolo")

  cli.export(index=marked, out=tmp_path / "copy", format="yolo")
  cli.index(data=tmp_path / "copy/images", index=marked)  # These are ours, and now the input.
  flags = {"index": marked, "out": tmp_path / "copy", "format": "yolo", "category": "owl"}
  assert "is an input" in refused("export", **flags)


def test_another_runs_results_are_not_replaced(refused, feature_run, tmp_path):
  other = shutil.copytree(feature_run, tmp_path / "other")
  assert "another run's" in refused("evaluate", workdir=feature_run, out=other)


def test_overwriting_a_run_spares_the_users_files_and_marks(cli, feature_run, feature_job):
  names = ["figures/fig1.psd", "checkpoint/notes.txt", "evaluations/notes.txt", "sweep.csv"]
  files = [mine(feature_run / name) for name in names]
  saved = mine(feature_run / "marks.json", '{"format": "comparative-sim marks"}').read_text()
  cli.run(**feature_job, workdir=feature_run, overwrite=True)
  assert [file.read_text() for file in files] == ["mine"] * len(names)
  assert (feature_run / "marks.kept.json").read_text() == saved
  assert "marks.kept.json" in cli.messages
  assert not (feature_run / "marks.json").exists()


def copied(folder, to):
  """As `cp -r folder/* to` does, which leaves the hidden files behind."""
  return shutil.copytree(
    folder, to, ignore=lambda at, names: [n for n in names if n[0] == "." and at == str(folder)]
  )


@pytest.mark.parametrize("verb", ["rank", "search"])
def test_an_edited_ranking_is_never_lost(cli, refused, marked, photo_run, demo, tmp_path, verb):
  flags = {
    "rank": {"workdir": photo_run, "data": demo.data, "category": "cheetah"},
    "search": {"index": marked, "category": "fox", "keep_confirmed": True},
  }[verb]
  search, out = getattr(cli, verb), tmp_path / "found"
  search(**flags, out=out)
  edited = (out / "ranking.csv").read_text() + "checked by me\n"
  mine(out / "ranking.csv", edited)
  assert "something else" in refused(verb, **flags, out=copied(out, tmp_path / "bare"))
  for folder in (shutil.copytree(out, tmp_path / "whole"), out):
    search(**flags, out=folder)
    assert (folder / "ranking.kept.csv").read_text() == edited


def test_a_search_without_a_gallery_leaves_the_earlier_one(cli, marked, tmp_path):
  flags = {"index": marked, "category": "fox", "keep_confirmed": True, "out": tmp_path / "found"}
  cli.search(**flags)
  page = (tmp_path / "found/gallery.html").read_bytes()
  cli.search(**flags, gallery=False)
  assert (tmp_path / "found/gallery.html").read_bytes() == page


def test_a_copied_run_still_learns_and_is_evaluated(cli, feature_run, tmp_path):
  copy = copied(feature_run, tmp_path / "copy")
  mine(copy / "categories.csv", edited := (copy / "categories.csv").read_text() + "my notes\n")
  cli.add(workdir=copy, category="new", like="common 1")
  cli.evaluate(workdir=copy)
  assert "\nnew," in (copy / "categories.csv").read_text()
  assert (copy / "categories.kept.csv").read_text() == edited
