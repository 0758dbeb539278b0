import shutil
import subprocess
import sys

import numpy as np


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


def test_refusals(cli, feature_run, demo, tmp_path):
  np.savez(tmp_path / "wide.npz", features=np.ones((2, 17)), names=["rare 1", "rare 2"])
  assert "17" in cli.refusal("evaluate", workdir=feature_run, data=tmp_path / "wide.npz")
  assert "feature file" in cli.refusal("evaluate", workdir=feature_run, data=demo.data)
  assert "after training" in cli.refusal("evaluate", workdir=feature_run, **{"config.A": 1})
  assert "no workdir" in cli.refusal("evaluate", workdir=tmp_path / "none")
  (feature_run / "data.json").write_text("{")
  assert "damaged" in cli.refusal("evaluate", workdir=feature_run)
