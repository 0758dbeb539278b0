"""The files that the manual lists, and their formats' versions."""

import json


def entries(folder):
  return {path.name for path in folder.glob("[!.]*")}


def test_a_workdirs_files(feature_run, results):
  assert entries(feature_run) == {
    *("checkpoint", "config.json", "data.json", "metrics.json"),
    *("categories.csv", "report.html", "figures", "scores.npz"),
  }
  versions = {"checkpoint/manifest.json": 2, "config.json": 1, "data.json": 2, "metrics.json": 1}
  for name, version in versions.items():
    assert json.loads((feature_run / name).read_text())["format_version"] == version
  assert set(results(feature_run).scores()) == {
    *("format_version", "categories", "names", "images"),
    *("comparative", "baseline1", "baseline2", "class_means"),
  }


def test_a_searchs_files(cli, feature_run, feature_job, tmp_path):
  cli.rank(workdir=feature_run, data=feature_job["data"], category="rare 0", out=tmp_path / "out")
  assert entries(tmp_path / "out") == {"ranking.csv", "photos.csv", "hits.json", "gallery.html"}
