"""Small data sets and trained runs, and the command line as a function."""

import contextlib
import csv
import dataclasses
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from comparative_sim.annotations.demo import scenes
from comparative_sim.cli import main
from comparative_sim.reports import charts

QUICK = {"config.budget": 256, "config.steps": 30, "config.tune": False}
FEW_WORDS = {
  "config.aspects.general.settings.words": 256,
  "config.aspects.general.settings.step": 8,
}


class CommandLine:
  """`cli.run(data=path)` is `comparative-sim run --data=path`, which must succeed."""

  def words(self, verb, **flags):
    values = ((k, v) for k, vs in flags.items() for v in (vs if isinstance(vs, list) else [vs]))
    return [verb, *(f"--{flag}={value}" for flag, value in values)]

  def execute(self, words):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
      status = main.execute(words)
    return status, out.getvalue(), err.getvalue()

  def refusal(self, verb, **flags):
    """Returns the message of a command that must fail."""
    status, out, err = self.execute(self.words(verb, **flags))
    assert (status, out) == (1, "")
    assert err.count("Error: ") == 1
    return err.partition("Error: ")[2]

  def __getattr__(self, verb):
    def call(**flags):
      status, out, err = self.execute(self.words(verb, **flags))
      assert status == 0, err
      self.messages = err
      return out

    return call


@dataclasses.dataclass
class Results:
  path: Path

  def scores(self):
    return dict(np.load(self.path / "scores.npz"))

  def metrics(self):
    return json.loads((self.path / "metrics.json").read_text())

  def auc(self, method="comparative"):
    return self.metrics()["methods"][method]["auc"]["all"]["mean"]

  def rows(self, name):
    with (self.path / name).open(encoding="utf-8-sig") as file:
      return list(csv.DictReader(file))

  def files(self):
    return {path: path.read_bytes() for path in self.path.rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def blank_figures(monkeypatch):
  """Rendering is most of a small run's time. tests/reports and tests/test_docs.py do render."""
  save = charts.save
  monkeypatch.setattr(
    charts, "save", lambda folder, drawn: save(folder, drawn._replace(figure=Figure((1, 1))))
  )


@pytest.fixture(scope="session")
def cli():
  return CommandLine()


@pytest.fixture(scope="session")
def results():
  return Results


@pytest.fixture(scope="session")
def feature_job(tmp_path_factory):
  """Flags for 8 common names and 8 rare ones, each near a common one. Two have no example."""
  folder = tmp_path_factory.mktemp("features")
  random = np.random.default_rng(0)
  common = random.normal(size=(8, 16))
  centers = np.concatenate([common, common + 0.6 * random.normal(size=common.shape)])
  labels = np.array([f"{kind} {n}" for kind in ("common", "rare") for n in range(8)])
  training = np.repeat(np.arange(16), [20] * 8 + [0, 0] + [9] * 6)
  codes = np.concatenate([random.permutation(training), random.permutation(np.arange(96) % 16)])
  is_test = np.arange(len(codes)) >= len(training)
  np.savez(
    folder / "data.npz",
    features=centers[codes] + 0.9 * random.normal(size=(len(codes), 16)),
    names=labels[codes],
    images=[f"{int(side)}-{n // 8}.jpg" for n, side in enumerate(is_test)],
    split=np.where(is_test, "test", "train"),
    boxes=np.column_stack([np.arange(len(codes)), random.integers(5, 90, (len(codes), 3))]),
  )
  rows = "".join(f"rare {n},common {n}\n" for n in range(8))
  (folder / "similar.csv").write_text(f"category,similar\n{rows}")
  return {"data": folder / "data.npz", "similar": folder / "similar.csv", "config": "sift", **QUICK}


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
  return scenes.write(tmp_path_factory.mktemp("demo"))


@pytest.fixture(scope="session")
def photo_job(demo):
  return {"data": demo.data, "similar": demo.similar, "config": "sift", **QUICK, **FEW_WORDS}


@pytest.fixture(scope="session")
def trained(cli, tmp_path_factory):
  """Runs each job once, and hands out copies of its workdir."""
  made = {}

  def copy(job, target):
    if (key := repr(job)) not in made:
      workdir = tmp_path_factory.mktemp("trained") / "run"
      cli.run(workdir=workdir, **job)
      made[key] = workdir
    return Path(shutil.copytree(made[key], target))

  return copy


@pytest.fixture
def feature_run(trained, feature_job, tmp_path):
  return trained(feature_job, tmp_path / "feature run")


@pytest.fixture
def photo_run(trained, photo_job, tmp_path):
  return trained(photo_job, tmp_path / "photo run")
