"""What each of search's settings is worth, on the photographs on which settings may be chosen.

  python experiments/search_ablation.py --traps=TRAPS --flowers=FLOWERS --small=SMALL --nyu=NYU \
    --workdir=runs/s

It takes the flags of `search_benchmark.py`. A row takes one term away or, where that has no
meaning, changes its size. The first row is the mean photo AP over the pools' categories, and the
others are paired changes from it. `--rows` chooses settings by name.
"""

import numpy as np
import search_benchmark as benchmark
from absl import app

# The pools on which a setting acts. Examples and boxes count mainly in rooms.
WORDS, ROOMS = ("trap", "species"), ("rooms",)
CHANGES = {
  WORDS: {
    "dimensions": 32, "neighbours": 0, "sharpness": 0, "own_weight": 1000, "attention": 0,
    "crop_cost": 0, "centring": 0, "lead": 50, "likeness": 0, "found": 50, "exactness": 1000,
    "like_name": 0, "like_level": -3, "trust": 0, "vagueness": 0, "agreement": 0, "general": 50,
    "A": 0, "baseline2": True, "kernel": "linear",
  },
  ROOMS: {
    "objectness": 0, "box_weight": 1, "box_level": 50, "gamma": 0.5, "loss": "logistic",
    "budget": 4, "margin": 8, "regularization": 10, "wrong_weight": 1, "B": 0, "C": 5,
    "steps": 0, "examples": 1,
  },
}  # fmt: skip


def photo_ap(pool, *changes):
  """Returns that of each category [C] in the table. On traps, those searched alone follow."""
  tables = (True, False) if pool.kind == "trap" else (True,)
  variants = (benchmark.Variant(table, settings=changes) for table in tables)
  return np.concatenate([benchmark.ours(pool, variant)[:, :1] for variant in variants])


def main(_):
  pools = list(benchmark.pools("tune"))
  for kinds, changes in CHANGES.items():
    own = [pool for pool in pools if pool.kind in kinds]
    usual = [photo_ap(pool) for pool in own]
    print(f"\n| Change | {' | '.join(pool.title for pool in own)} |")
    print(f"| None | {' | '.join(map(benchmark.cell, usual))} |")
    for key in filter(benchmark.is_wanted, changes if own else ()):
      changed = (photo_ap(pool, (f"search.{key}", changes[key])) for pool in own)
      cells = " | ".join(map(benchmark.cell, changed, usual))
      print(f"| `{key}={changes[key]}` | {cells} |", flush=True)


if __name__ == "__main__":
  app.run(main)
