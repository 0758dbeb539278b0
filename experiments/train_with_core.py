"""Trains every category of a table with `core` alone, in one `scan`, and plots the loss.

python experiments/train_with_core.py $NYU/features/sift_words.npz $NYU/similar.csv loss.png
"""

import sys

import jax
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from comparative_sim import core

BUDGET, STEPS, BATCH = 512, 64, 16
data, table = dict(np.load(sys.argv[1])), pd.read_csv(sys.argv[2], keep_default_na=False)
is_test, rows = data["split"] == "test", data["features"].astype(np.float32)
names, test_names = data["names"][~is_test], data["names"][is_test]
mass, test_mass = (1 / pd.Series(n).value_counts()[n].to_numpy() for n in (names, test_names))
general = table.aspect.isin(["", "general"])  # Without such a row, the others stand in.
table = table[general | ~table.category.isin(table.category[general])]
likes = table.groupby("category").similar.agg(";".join).str.split(r"\s*;\s*")

# Each role is a distribution over the rows [C, P], in which every name weighs the same.
own = np.array([names == category for category in likes.index])
similar = np.array([np.isin(names, like) for like in likes])
chances = core.Roles(*(np.float32(mass * m) for m in (own, similar, ~own, ~own & ~similar)))

kernel, keys = core.Kernel("intersection", bias=1.0), jax.random.split(jax.random.key(0), len(own))
centers = rows[~is_test][np.argsort(np.random.default_rng(0).random(len(mass)) / mass)[:BUDGET]]
basis = core.nystrom.basis(kernel, centers)
features = core.score(basis, rows[~is_test], kernel)  # In these, F(x) = w . x and |F| = |w|.


def train(features, key, chances, examples):
  """One category."""
  some = 1.0 * (examples > 0)
  weights = core.Terms(some, some, pairs=core.alpha(examples, 4, 0.5, 0), regularization=0.05)
  optimizer = core.nystrom.sgd(weights, mass @ features**2 / mass.sum(), STEPS)  # Or optax's.
  sources = zip(jax.random.split(key, 4), chances, strict=True)
  drawn = [jax.random.choice(key, len(p), (STEPS, BATCH), p=p) for key, p in sources]

  def step(state, numbers):
    return core.step(state, core.Roles(*(features[n] for n in numbers)), weights, optimizer)

  return jax.lax.scan(step, core.init(len(centers), optimizer), drawn)


states, info = jax.jit(jax.vmap(train, (None, 0, 0, 0)))(features, keys, chances, own.sum(1))
scores = np.asarray(core.score(core.nystrom.machine(states, basis), rows[is_test], kernel))
columns = zip(likes.index, scores.T, strict=True)
areas = [roc_auc_score(test_names == name, s, sample_weight=test_mass) for name, s in columns]
print(f"{len(areas)} categories, mean balanced AUC {np.nanmean(areas):.3f}")
losses = pd.DataFrame(np.array(info.terms).mean(1).T, columns=core.Terms._fields)
losses.loc[:, losses.any()].plot(xlabel="Step", ylabel="Mean loss").figure.savefig(sys.argv[3])
