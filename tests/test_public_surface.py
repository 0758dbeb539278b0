"""What released programs rely on. Add to these lists, and never take from them."""

import inspect
from pathlib import Path

from sklearn.metrics import roc_auc_score

import comparative_sim as cs
from comparative_sim import configuration
from comparative_sim.cli import main

SIGNATURES = {
  "fit": "(features, names, similar, *, dissimilar=None, images=None, config=None)",
  "score": "(model, features, *, method='comparative')",
  "add": (
    "(model, category, like=(), *, unlike=(), examples=None, counterexamples=None, overwrite=False)"
  ),
  "save": "(model, path, *, overwrite=False)",
  "load": "(path, *, kernel=None)",
  "get_config": "(source=None, **overrides)",
  "ComparativeClassifier": "(similar=None, *, dissimilar=None, config=None)",
}
NEW = {"Index", "Query", "core", "embed", "evaluate", "sweep"}
READING = "images format aliases drop min_area strict"
TRAINING = (
  f"workdir data test_data similar config partition unlabelled overwrite {READING} "
  "coordinator num_processes process_id"
)
FLAGS = {
  "run": TRAINING,
  "evaluate": f"workdir data test_data out config {READING}",
  "sweep": f"grid {TRAINING}",
  "inspect": f"data test_data json regions {READING}",
  "suggest": f"data test_data out category overwrite {READING}",
  "add": f"workdir category like unlike description examples overwrite data config {READING}",
  "rank": f"workdir data category out top config {READING}",
  "match": f"workdir data test_data names out config {READING}",
}
CONFIG_KEYS = """
  seed methods aspects attributes kernel gamma weighting regularization A B C example_weight
  negative_weight bias solver budget steps sample_size table_levels tune tuning learn_fusion
  discount test_fraction test_regions_per_name memory_mb
"""


def bare(function):
  parameters = inspect.signature(function).parameters.values()
  return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def test_names_and_signatures():
  assert set(cs.__all__) == {*SIGNATURES, *NEW, "InputError", "Model"}
  for name, released in SIGNATURES.items():  # Keyword arguments may follow the released ones.
    assert bare(getattr(cs, name)).startswith(released.removesuffix(")"))
  assert issubclass(cs.InputError, ValueError)


def test_the_released_examples_still_run(tmp_path, monkeypatch):
  script, found = Path(__file__).with_name("api_examples_0_1_0.txt").read_text(), {}
  monkeypatch.chdir(tmp_path)
  exec(script, found)
  assert roc_auc_score(found["y_new"] == 9, found["scores"][:, 0]) > 0.6


def test_verbs_and_flags():
  for verb, released in FLAGS.items():
    assert set(released.split()) <= set(main.parser(verb).flags)


def test_configs_and_their_keys():
  assert set(configuration.BUILT_IN) == {"default", "paper", "sift", "aspects", "dinov2", "best"}
  config = cs.get_config()
  assert set(config) == set(CONFIG_KEYS.split())
  assert set(config.tuning) == {"alphas", "regularizations", "episodes", "effort"}
  assert set(config.aspects.general) == {
    "descriptor",
    "kernel",
    "rows",
    "role",
    "weight",
    "settings",
  }
