"""The core's manual and its script."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import comparative_sim as cs
from tests.model.world import SIMILAR, TEST, TRAIN

ROOT = Path(__file__).parents[2]


def test_the_manuals_examples_run(tmp_path, monkeypatch):
  monkeypatch.chdir(tmp_path)
  blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/core.md").read_text(), re.DOTALL)
  found = {}
  exec("".join(blocks), found)
  assert found["info"].loss[-1] < found["info"].loss[0] / 2
  assert found["machines"].coefficients.shape[:2] == (2, 3)


def test_the_script_is_short_and_does_as_well_as_fit(tmp_path, monkeypatch):
  features, names = map(np.concatenate, zip(TRAIN, TEST, strict=True))
  split = ["train"] * len(TRAIN.names) + ["test"] * len(TEST.names)
  np.savez(tmp_path / "data.npz", features=features, names=names, split=split)
  table = {
    "category": list(SIMILAR),
    "aspect": "",
    "similar": list(map("; ".join, SIMILAR.values())),
  }
  pd.DataFrame(table).to_csv(tmp_path / "similar.csv")
  monkeypatch.chdir(tmp_path)
  monkeypatch.setattr(sys, "argv", ["", "data.npz", "similar.csv", "loss.png"])
  script = ROOT / "experiments/train_with_core.py"
  areas = runpy.run_path(str(script))["areas"]
  assert abs(np.mean(areas) - cs.evaluate(cs.fit(*TRAIN, SIMILAR), *TEST)["auc"].mean()) < 0.01
  assert (tmp_path / "loss.png").exists() and len(script.read_text().splitlines()) < 60
