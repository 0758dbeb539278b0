import shutil
import subprocess
import sys

import numpy as np

from comparative_sim.cli import results as result_files
from comparative_sim.storage import workdir


def test_a_new_process_gives_the_same_scores_from_a_moved_workdir(photo_run, results, tmp_path):
  before = results(photo_run).scores()
  moved = photo_run.rename(tmp_path / "moved")
  (moved / "scores.npz").unlink()
  command = [sys.executable, "-m", "comparative_sim", "evaluate", "--workdir", "moved"]
  done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
  np.testing.assert_equal(results(moved).scores(), before)
  assert "report.html" in done.stdout.splitlines()[-1]
  assert "WARNING" not in done.stderr


def test_other_data_is_all_tested_and_reported_apart(
  cli, feature_run, feature_job, results, tmp_path
):
  data = np.load(feature_job["data"])
  np.savez(tmp_path / "new.npz", features=data["features"], names=np.char.upper(data["names"]))
  before = results(feature_run).metrics()
  cli.evaluate(workdir=feature_run, data=tmp_path / "new.npz")
  apart = results(feature_run / "evaluations" / "new")
  assert apart.metrics()["test_regions"] == len(data["names"])
  assert apart.auc() > 0.85
  assert results(feature_run).metrics() == before


def test_moved_data_keeps_its_seeded_split(cli, feature_job, results, tmp_path):
  data = np.load(feature_job["data"])
  np.savez(tmp_path / "old.npz", **{key: data[key] for key in ("features", "names", "images")})
  cli.run(**{**feature_job, "data": tmp_path / "old.npz"}, workdir=tmp_path / "run")
  before = results(tmp_path / "run").scores()
  shutil.move(tmp_path / "old.npz", tmp_path / "new.npz")
  assert "no longer at" in cli.refusal("evaluate", workdir=tmp_path / "run")
  cli.evaluate(workdir=tmp_path / "run", data=tmp_path / "new.npz", out=tmp_path / "out")
  np.testing.assert_equal(results(tmp_path / "out").scores(), before)


def test_no_file_of_another_is_lost(cli, feature_run, results, tmp_path):
  paper, other = tmp_path / "paper", shutil.copytree(feature_run, tmp_path / "other")
  (paper / "figures").mkdir(parents=True)
  for name in ("figures/fig1.psd", "report.html"):
    (paper / name).write_text("mine")
  assert "report.html" in cli.refusal("evaluate", workdir=feature_run, out=paper)
  assert (paper / "report.html").read_text() == "mine"
  before = results(other).files()
  assert "another run" in cli.refusal("evaluate", workdir=feature_run, out=other)
  assert results(other).files() == before


def test_results_say_that_they_are_stale_until_renewed(cli, feature_run, results):
  apart = shutil.copytree(
    feature_run,
    feature_run / "evaluations" / "new",
    ignore=shutil.ignore_patterns("check*", "eval*"),
  )
  for name in ("<b>\\1", "lynx"):
    with workdir.updating(feature_run) as staging:
      assert "out of date" in result_files.mark_stale(feature_run, staging, [name])
  for folder in (feature_run, apart):
    page = (folder / "report.html").read_text("utf-8")
    assert page.count("out of date") == page.count("“&lt;b&gt;\\1”, “lynx”") == 1
    assert results(folder).metrics()["changed_since"] == ["<b>\\1", "lynx"]

  (feature_run / "figures/mine.psd").write_text("mine")
  cli.evaluate(workdir=feature_run)
  assert "out of date" not in (feature_run / "report.html").read_text("utf-8")
  assert results(feature_run).metrics()["changed_since"] == []
  assert (feature_run / "figures/mine.psd").read_text() == "mine"
  assert not list(feature_run.rglob("*.kept*"))


def test_the_report_names_its_run_and_only_the_likenesses_used(cli, feature_job, results, tmp_path):
  rows = "".join(f"rare {n},general,common {n}\nrare {n},texture,rare 7\n" for n in range(7))
  (tmp_path / "similar.csv").write_text(f"category,aspect,similar\n{rows}rare 7,general,common 7")
  cli.run(**{**feature_job, "similar": tmp_path / "similar.csv"}, workdir=tmp_path / "run")
  assert '"likeness":[[["general",["common 0"],[]]],' in (tmp_path / "run/report.html").read_text()
  metrics = results(tmp_path / "run").metrics()
  assert metrics["config"] == "sift, with budget=256, steps=30, tune=False"
  assert metrics["features"] == {"general": "a feature file, 16 numbers a region, rbf kernel"}


def test_refusals(cli, feature_run, demo, tmp_path):
  np.savez(tmp_path / "wide.npz", features=np.ones((2, 17)), names=["rare 1", "rare 2"])
  assert "17" in cli.refusal("evaluate", workdir=feature_run, data=tmp_path / "wide.npz")
  assert "feature file" in cli.refusal("evaluate", workdir=feature_run, data=demo.data)
  assert "after training" in cli.refusal("evaluate", workdir=feature_run, **{"config.A": 1})
  assert "no workdir" in cli.refusal("evaluate", workdir=tmp_path / "none")
  (feature_run / "data.json").write_text("{")
  assert "damaged" in cli.refusal("evaluate", workdir=feature_run)
