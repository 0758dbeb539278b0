"""Repeats the paper's experiments on one data set, and prints a table of them.

  python experiments/paper_tables.py --data=$NYU --similar=$NYU/similar.csv --out=runs/tables

Each config's report, with every table and figure, goes into OUT/CONFIG. Half of a long tail has a
single test region, so `--splits=5` also repeats each on seeded splits, and prints their spread.
"""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from absl import app, flags

from comparative_sim import InputError, progress
from comparative_sim.annotations import splits
from comparative_sim.annotations.reading import DataSpec
from comparative_sim.cli import layout, preparing, results, run
from comparative_sim.cli.preparing import Job
from comparative_sim.model import tune
from comparative_sim.storage import workdir

_DATA = flags.DEFINE_string("data", None, "A data set or a feature file.", required=True)
_SIMILAR = flags.DEFINE_string("similar", None, "Its similarity table.", required=True)
_OUT = flags.DEFINE_string("out", None, "The folder for the runs.", required=True)
_PARTITION = flags.DEFINE_string("partition", None, "Adds a `sift` run with this partition.")
_CONFIGS = flags.DEFINE_list("configs", ["paper", "sift", "aspects"], "Built-in names or files.")
_SPLITS = flags.DEFINE_integer("splits", 0, "Seeded splits, besides the data's own.", 0)


def main(_: Sequence[str]) -> None:
  logging.getLogger().setLevel(logging.WARNING)
  progress.log.setLevel(logging.INFO)
  data = DataSpec(Path(_DATA.value)), Path(_SIMILAR.value)
  jobs = {Path(config).stem: Job(*data, config=config) for config in _CONFIGS.value}
  if _PARTITION.value:
    jobs["partition"] = Job(*data, Path(_PARTITION.value), config="sift")
  try:
    for name, job in jobs.items():
      folder = Path(_OUT.value) / name
      print(f"\n## {name}\n\n{run.run(job, folder, overwrite=True)}", flush=True)
      if _SPLITS.value:
        tables = [_resplit(job, seed, folder / f"split-{seed}") for seed in range(_SPLITS.value)]
        spread = pd.concat(tables).groupby(level=0, sort=False).agg(["mean", "std"])
        print(f"\nOver {len(tables)} seeded splits:\n{spread.round(3).to_string()}", flush=True)
  except InputError as error:
    raise SystemExit(f"Error: {error}") from None


def _resplit(job: Job, seed: int, folder: Path) -> pd.DataFrame:
  """Trains on a new split of the same size. Returns each method's means."""
  config = job.settings()
  dataset = splits.assign(preparing.read(job.source), config.test_fraction, config.seed)
  prepared = preparing.prepare(job, splits.reshuffle(dataset, seed), config)
  model = tune.tuned_fit(prepared.problem, config)
  with workdir.updating(folder, replaces=layout.RESULTS) as staging:
    results.write(staging, model, prepared.dataset, prepared.features, folder.name, False)
  means = {
    method: {
      "AUC": found["auc"]["all"]["mean"],
      "AUC, no example": found["auc"]["no_example"]["mean"],
      "AP": found["ap"]["all"]["mean"],
      "AP, no example": found["ap"]["no_example"]["mean"],
      "Matching": found["matching"]["all"]["mean"],
    }
    for method, found in json.loads((folder / "metrics.json").read_bytes())["methods"].items()
  }
  return pd.DataFrame(means, dtype=float).T


if __name__ == "__main__":
  app.run(main)
