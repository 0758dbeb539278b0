"""Scores a trained intersection machine from look-up tables, with a known error.

A score then costs two look-ups a filled bin and category, whatever the number of centres.
`curves` describes the tables.
"""

import math
from typing import NamedTuple

import jax
import numpy as np

from comparative_sim.errors import InputError
from comparative_sim.model.old import curves, histograms, kernels
from comparative_sim.model.old.buffer import Machine
from comparative_sim.model.old.curves import Curves


class Tables(NamedTuple):
  """The curves of a machine with coefficients [..., B], and how far each is from the truth."""

  curves: Curves
  overshoot: np.ndarray  # [D, ...] the most by which the table passes h_j
  undershoot: np.ndarray  # [D, ...] the most by which it falls short


def build(machine: Machine, levels: int = 64) -> Tables:
  """Tabulates a machine. The tables take 4 (`levels` + 1) D bytes a category."""
  if levels < 1:
    raise InputError(f"Tables need at least 1 level, not {levels}.")
  centers = np.asarray(machine.centers, np.float32)
  _refuse_negatives(centers, "centres")
  *leading, budget = machine.coefficients.shape
  coefficients = np.asarray(machine.coefficients, np.float64).reshape(math.prod(leading), budget)
  coefficients = np.ascontiguousarray(coefficients.T)

  blank = curves.empty(jax.device_put(centers), levels)
  all_knots = np.asarray(blank.knots, np.float64).T
  bins = [_tabulate(*bin_, coefficients) for bin_ in zip(centers.T, all_knots, strict=True)]
  values, overshoot, undershoot = (np.stack(part, axis=-2) for part in zip(*bins, strict=True))
  shape = (centers.shape[1], *leading)
  filled = blank._replace(values=jax.device_put(values.reshape(levels + 1, *shape)))
  return Tables(filled, overshoot.reshape(shape), undershoot.reshape(shape))


def score(tables: Tables, rows: kernels.Array) -> np.ndarray:
  """F [N, ...] of `rows` [N, D], to within `error_bound`. The rows may be a memory map."""
  rows = np.asarray(rows)
  knots, width, *leading = tables.curves.values.shape
  if rows.shape[1:] != (width,):
    raise ValueError(f"Rows {rows.shape} must have the tables' width, {width}.")
  _refuse_negatives(rows, "rows")
  count = math.prod(leading)
  flat = tables.curves._replace(values=tables.curves.values.reshape(knots, width, count))
  sums = histograms.sum_bins(jax.tree_util.Partial(curves.look_up, flat), rows)
  return kernels.collect(sums, (len(rows), count)).reshape(len(rows), *leading)


def error_bound(tables: Tables) -> np.ndarray:
  """The largest |`score` - F| [...] that any row can have, apart from float32 rounding.

  Some row attains it: the one that has the worst value in every bin. In a real row most bins are
  empty and the other errors largely cancel.
  """
  return np.maximum(tables.overshoot.sum(axis=0), tables.undershoot.sum(axis=0))


def _tabulate(
  heights: np.ndarray, knots: np.ndarray, coefficients: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
  """One bin's values at its `knots` [L + 1, C], then its overshoot and undershoot [C].

  Args:
    heights: the centres' values in this bin [B].
    knots: [L + 1].
    coefficients: [B, C].
  """
  filled = np.flatnonzero(heights)
  filled = filled[np.argsort(heights[filled])]
  # h is straight between these bends, and its slope is the sum of the coefficients still ahead.
  bends = np.concatenate([[0], heights[filled]])
  slopes = np.zeros((len(bends), coefficients.shape[1]))
  slopes[:-1] = np.cumsum(coefficients[filled[::-1]], axis=0)[::-1]
  at_bends = np.zeros_like(slopes)
  at_bends[1:] = np.cumsum(slopes[:-1] * np.diff(bends)[:, None], axis=0)

  bend = np.searchsorted(bends, knots, "right") - 1
  at_knots = at_bends[bend] + slopes[bend] * (knots - bends[bend])[:, None]

  # The error is 0 at the knots and straight elsewhere, so its extremes are at the bends.
  knot = np.searchsorted(knots[:-1], bends, "right") - 1
  table_slopes = np.diff(at_knots, axis=0) / np.diff(knots)[:, None]
  errors = at_knots[knot] + table_slopes[knot] * (bends - knots[knot])[:, None] - at_bends
  return at_knots.astype(np.float32), errors.max(axis=0), -errors.min(axis=0)


def _refuse_negatives(values: np.ndarray, what: str) -> None:
  if (lowest := values.min(initial=0)) < 0:
    raise InputError(
      f"Tables are for histograms, but the {what} hold {lowest:g}. Score with the kernel instead."
    )
