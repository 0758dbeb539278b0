"""Kernel machines and their solvers, as pure JAX functions.

Everything is written for one category, and works under `jit`, `vmap`, `grad` and `scan`. Any
number that is not a shape may be traced. `init` and `step` are those of `nystrom`, the default
solver; `online` is the paper's.

Axis letters: B budget, D features, N rows, P training rows.
"""

from comparative_sim.core import nystrom, online, tables
from comparative_sim.core.kernels import Kernel, gram
from comparative_sim.core.machine import Machine, score
from comparative_sim.core.nystrom import init, step
from comparative_sim.core.objective import Info, Roles, Terms, Weighted, alpha, hinge, loss

__all__ = [
  "Info",
  "Kernel",
  "Machine",
  "Roles",
  "Terms",
  "Weighted",
  "alpha",
  "gram",
  "hinge",
  "init",
  "loss",
  "nystrom",
  "online",
  "score",
  "step",
  "tables",
]
