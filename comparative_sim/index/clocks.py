"""Finds the frames whose camera's clock cannot have been right. N: frames that have a time."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from comparative_sim.index import events

RESET, STOPPED, AHEAD = "was reset", "stood still", "is in the future"

_WEEK, _YEAR = np.timedelta64(7, "D"), np.timedelta64(365, "D")
# Where clocks start that have lost their power. In the west, 1970 starts on the evening before.
_EPOCHS = np.array(["1900", "1904", "1969-12-31", "1970", "1980", "2000", "2001"], "M8[D]")
_MOST_AT_ONCE = 30  # Frames with one time, if the clock is not seen to move before or after them.
_MOST_IN_A_TICK = 150  # If it is: fast cameras, and those that record no seconds.
_MOST_MISSING = 10  # Files between two that still count as one after the other.
_COUNTER = re.compile(rb"(.*?)(\d+)(\D*)", re.DOTALL)


class Fault(NamedTuple):
  """A stretch of one camera's frames whose times are not believed."""

  kind: str  # RESET, STOPPED or AHEAD.
  frames: np.ndarray  # In the order of their names.


def faults(viewpoints: np.ndarray, times: np.ndarray, names: np.ndarray) -> Iterator[Fault]:
  """Yields the faults, which may overlap.

  Args:
    viewpoints: [N] ascending.
    times: [N] in the order of the files' names, which is that in which a camera wrote them.
    names: [N] the files' paths, as bytes.
  """
  bounds = np.flatnonzero(np.diff(viewpoints, prepend=-1, append=-1))
  is_stopped = _stopped(viewpoints, times)
  is_ahead = times > np.datetime64("now") + _YEAR
  days = times.astype("M8[D]")
  is_epoch = np.isin(days, _EPOCHS) | (times.astype("M8[Y]") == np.datetime64("1970"))
  is_odd = is_stopped | is_ahead | is_epoch
  steps = np.diff(times)
  is_odd[1:] |= (np.diff(viewpoints) == 0) & ((steps < -_WEEK) | (steps > _YEAR))
  for odd in np.unique(np.searchsorted(bounds, np.flatnonzero(is_odd), "right")):
    own = slice(bounds[odd - 1], bounds[odd])
    is_reset = _reset(times[own], is_epoch[own], names[own])
    for kind, mask in ((STOPPED, is_stopped[own]), (AHEAD, is_ahead[own]), (RESET, is_reset)):
      if mask.any():
        yield Fault(kind, own.start + np.flatnonzero(mask))


def _stopped(viewpoints: np.ndarray, times: np.ndarray) -> np.ndarray:
  """Returns the mask [N] of frames that share one time with more frames than a burst has."""
  order = np.lexsort((times, viewpoints))
  is_first = np.ones(len(order), bool)
  is_first[1:] = (np.diff(viewpoints[order]) != 0) | (
    np.diff(times[order]) > np.timedelta64(0, "s")
  )
  ticks, chains = np.cumsum(is_first) - 1, events.runs(viewpoints, times)[order]
  alike = np.bincount(ticks)[ticks]
  most = np.where(np.bincount(chains)[chains] == alike, _MOST_AT_ONCE, _MOST_IN_A_TICK)
  found = np.empty(len(order), bool)
  found[order] = alike > most
  return found


def _reset(times: np.ndarray, is_epoch: np.ndarray, names: np.ndarray) -> np.ndarray:
  """Returns the mask of one camera's frames that were taken before its clock was set again."""
  steps, found = np.diff(times), np.zeros(len(times), bool)
  day = (times.astype("M8[D]") - times.astype("M8[Y]")).astype(int)  # Of the year, from 0.
  rising = np.argsort(times)
  is_first = np.append(True, np.diff(times[rising]) > _YEAR)
  for epoch in times[rising[is_first & is_epoch[rising]]]:
    found |= (epoch <= times) & (times < epoch + 2 * _YEAR)
  falls = np.flatnonzero(steps < -_WEEK)
  # Clocks start in January. Several falls to other months mean that the names are in no order.
  if (day[falls + 1] > 30).sum() > 1:
    return found
  for last in falls:
    is_years, gap = steps[last] < -_YEAR, _files_between(names[last], names[last + 1])
    is_start = day[last + 1] <= (30 if is_years else 0)
    if gap is not None and (is_start or (is_years and gap <= _MOST_MISSING)):
      is_set = np.append(steps[last + 1 :] >= min(-steps[last], _YEAR), True)
      found[last + 1 : last + 2 + is_set.argmax()] = True
  # A camera that was switched on before its clock was set.
  if day[0] == 0 and len(jumps := np.flatnonzero(steps > _YEAR)):
    gap = _files_between(names[jumps[0]], names[jumps[0] + 1])
    found[: jumps[0] + 1] |= gap is not None and gap <= _MOST_MISSING
  return found


def _files_between(first: bytes, second: bytes) -> int | None:
  """Returns how many files a camera counted between two, or None if it did not name them."""
  (folder, _, name), (next_folder, _, next_name) = first.rpartition(b"/"), second.rpartition(b"/")
  one, other = (_COUNTER.fullmatch(each.rpartition(b".")[0]) for each in (name, next_name))
  if not (one and other) or one.group(1, 3) != other.group(1, 3):
    return None
  return int(other[2]) - int(one[2]) - 1 if folder == next_folder else 0
