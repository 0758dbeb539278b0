"""Measures speed, memory and scale, and prints the tables of docs/performance.md.

  python experiments/benchmark.py --data=$NYU/features/sift_words.npz --similar=$NYU/similar.csv

It takes about ten minutes on two quiet cores. `--parts=fit,million` runs some of it.
"""

import os
from collections.abc import Sequence
from pathlib import Path

import jax
from absl import app, flags
from benchmarks import choices, measuring, peers, scale, speed
from benchmarks.problem import Problem

from comparative_sim import InputError

ON_DATA = {
  "fit": speed.fit,
  "matmul": speed.matmul,
  "linear_svc": peers.linear_svc,
  "ridge": peers.ridge,
  "svc": peers.svc,
  "sweep": speed.sweep,
  "tuning": speed.tuning,
  "budget": speed.budget,
  "paper": speed.paper,
  "centres": choices.budget,
  "effort": choices.effort,
  "kernels": choices.kernels,
  "negatives": choices.negatives,
  "buffer": choices.full_buffer,
}
GENERATED = {"scaling": scale.tenfold, "categories": scale.categories, "million": scale.million}
PARTS = [*ON_DATA, *GENERATED]

_DATA = flags.DEFINE_string("data", None, "A .npz file with features, names, images and split.")
_SIMILAR = flags.DEFINE_string("similar", None, "Its similarity table.")
_PARTS = flags.DEFINE_list("parts", PARTS, f"Some of {', '.join(PARTS)}.")


def main(argv: Sequence[str]) -> None:
  if unknown := [*argv[1:], *(part for part in _PARTS.value if part not in PARTS)]:
    raise app.UsageError(f"What is {unknown[0]!r}? --parts takes some of {', '.join(PARTS)}.")
  os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Child processes need the GPU.
  measuring.silence()
  problem = _problem() if ON_DATA.keys() & _PARTS.value else None
  print(f"JAX {jax.__version__}, {jax.devices()[0].device_kind}, {measuring.CORES} CPU cores")
  for part in _PARTS.value:
    rows = ON_DATA[part](problem) if problem and part in ON_DATA else GENERATED[part]()
    print(f"\n## {part}\n\n{measuring.markdown(rows)}", flush=True)


def _problem() -> Problem:
  if not (_DATA.value and _SIMILAR.value):
    raise app.UsageError(f"Give --data and --similar, or only --parts={','.join(GENERATED)}.")
  try:
    return Problem.read(Path(_DATA.value), Path(_SIMILAR.value))
  except (OSError, KeyError, ValueError, InputError) as error:
    raise app.UsageError(f"Cannot read --data and --similar: {error}") from error


if __name__ == "__main__":
  app.run(main)
