import json

import pytest

from comparative_sim.model.sweep import Sweep

GRID = ["regularization=0.01,3", "A=0.1,4", "seed=0,1"]


def test_a_cell_equals_its_single_run_and_validation_chooses(cli, feature_job, results, tmp_path):
  cli.sweep(workdir=tmp_path / "sweep", grid=GRID, **feature_job)
  cells = results(tmp_path / "sweep").rows("sweep.csv")
  assert len(cells) == 8
  flags = {f"config.{key}": cells[-2][key] for key in ("regularization", "A", "seed")}
  cli.run(workdir=tmp_path / "single", **feature_job, **flags)
  assert results(tmp_path / "single").auc() == pytest.approx(float(cells[-2]["test_auc"]), abs=1e-4)

  means = [
    float(a["validation_auc"]) + float(b["validation_auc"])
    for a, b in zip(cells, cells[4:], strict=False)
  ]
  (chosen,) = (cell for cell in cells if cell["chosen"] == "1")
  assert chosen == cells[means.index(max(means))]
  assert json.loads((tmp_path / "sweep/config.json").read_text())["A"] == float(chosen["A"])
  assert results(tmp_path / "sweep").auc() == pytest.approx(float(chosen["test_auc"]), abs=1e-4)
  assert (tmp_path / "sweep/sweep.svg").exists()


def test_it_resumes_chunk_by_chunk(cli, feature_job, results, tmp_path, monkeypatch):
  trained, train = [], Sweep.train

  def interrupted_once(self, settings):
    trained.append(settings)
    if len(trained) == 2:
      raise KeyboardInterrupt
    return train(self, settings)

  monkeypatch.setattr(Sweep, "train", interrupted_once)
  monkeypatch.setattr(Sweep, "chunks", lambda _, settings: [[each] for each in settings])
  words = cli.words("sweep", workdir=tmp_path, grid="A=1,2,3", **feature_job)
  assert [cli.execute(words)[0] for _ in range(2)] == [130, 0]
  assert [setting["A"] for (setting,) in trained] == [1, 2, 2, 3]
  assert len(results(tmp_path).rows("sweep.csv")) == 3


@pytest.mark.parametrize(
  ("grid", "expected"),
  [("A", "no values"), ("lambda=1", "no config key"), ("A=1,-1", "at least 0"), ("tune=0", "tune")],
)
def test_a_bad_grid(cli, feature_job, tmp_path, grid, expected):
  assert expected in cli.refusal("sweep", workdir=tmp_path, grid=grid, **feature_job)
