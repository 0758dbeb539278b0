"""Events: the frames of one visit, which are close in time. P: photographs."""

import numpy as np

LONGEST_PAUSE = np.timedelta64(60, "s")
_AGE = np.timedelta64(2**39, "s")  # Longer than any two times are apart.

# A time lapse is a run of many shots, nearly all of them at one interval, that goes on for long.
_WITHIN_A_SHOT = 3  # Seconds between frames of one trigger.
_LEAST_SHOTS = 50
_LEAST_SECONDS = 15 * 60
_LEAST_RAPID_SECONDS = 60 * 60  # An animal can keep a quick camera firing steadily for a while.
_STEADY_SHARE = 0.8


def runs(places: np.ndarray, times: np.ndarray, lengths: np.ndarray | None = None) -> np.ndarray:
  """Returns a number [P] for each chain of frames with no long pause, rising with place and time.

  A frame whose time is NaT is a chain of its own. A pause after a clip starts at its end, which
  is `lengths` [P] seconds after its time.
  """
  order = np.lexsort((times, places))
  is_first = np.ones(len(order), bool)
  is_first[1:] = (np.diff(places[order]) != 0) | np.isnat(times[order][1:])
  # With the places ages apart, one running maximum gives the latest end at each.
  starts = times[order] + _AGE * np.cumsum(is_first)
  ends = np.fmax.accumulate(starts if lengths is None else starts + lengths[order])
  is_first[1:] |= starts[1:] - ends[:-1] > LONGEST_PAUSE
  found = np.empty(len(order), np.int64)
  found[order] = np.cumsum(is_first) - 1
  return found


def numbered(
  numbers: np.ndarray,
  viewpoints: np.ndarray,
  places: np.ndarray,
  times: np.ndarray,
  lengths: np.ndarray | None = None,
) -> np.ndarray:
  """Returns each photograph's event [P], which is the lowest number in it.

  Args:
    numbers: [P] of the photographs.
    viewpoints: [P] a number for each camera at one place.
    places: [P] likewise, but shared by cameras whose frames may be of one visit.
    times: [P] NaT where it is not known. Such a photograph is an event of its own.
    lengths: [P] the whole seconds that each one's clip lasts, and 0 for a still.
  """
  shots = _shots_of_time_lapses(runs(viewpoints, times), times)
  groups = runs(np.where(shots > 0, -shots, places), times, lengths)
  lowest = np.full(len(numbers), np.iinfo(np.int64).max)
  np.minimum.at(lowest, groups, numbers)
  return lowest[groups]


def _shots_of_time_lapses(chains: np.ndarray, times: np.ndarray) -> np.ndarray:
  """Returns a number [P] above 0 for each shot of a time lapse, and 0 for any other frame."""
  order, sizes = np.lexsort((times, chains)), np.bincount(chains)
  shots, ends = np.zeros(len(order), np.int64), np.cumsum(sizes)
  for chain in np.flatnonzero(sizes > _LEAST_SHOTS):
    start = ends[chain] - sizes[chain]
    frames = order[start : ends[chain]]
    seconds = times[frames].astype(np.int64)
    for within, least in ((_WITHIN_A_SHOT, _LEAST_SECONDS), (0, _LEAST_RAPID_SECONDS)):
      is_first = np.append(True, np.diff(seconds) > within)
      if seconds[-1] - seconds[0] >= least and _is_steady(np.diff(seconds[is_first])):
        shots[frames] = start + np.cumsum(is_first)
        break
  return shots


def _is_steady(intervals: np.ndarray) -> bool:
  """Goes by the share of the time, so that some triggered frames between the shots do no harm."""
  if len(intervals) < _LEAST_SHOTS:
    return False
  ordered = np.sort(intervals)
  usual = ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)]
  is_usual = np.abs(intervals - usual) <= max(1, usual / 10)
  return bool(intervals[is_usual].sum() >= _STEADY_SHARE * intervals.sum())
