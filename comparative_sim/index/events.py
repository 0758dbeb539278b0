"""Events: frames of one camera and folder that are close in time. P: photographs."""

import numpy as np

LONGEST_PAUSE = np.timedelta64(60, "s")
MOST_FRAMES = 50  # Otherwise a time lapse, or a stopped clock, would make one event of everything.


def numbered(numbers: np.ndarray, places: np.ndarray, times: np.ndarray) -> np.ndarray:
  """Returns each photograph's event [P], which is the lowest number in it.

  Args:
    numbers: [P] of the photographs.
    places: [P] a number for each pair of folder and camera.
    times: [P] NaT where it is not known. Such a photograph is an event of its own.
  """
  if not len(numbers):
    return numbers
  order = np.lexsort((numbers, times, places))
  goes_on = (np.diff(places[order]) == 0) & (np.diff(times[order]) <= LONGEST_PAUSE)
  steps = np.arange(len(numbers))
  run_starts = np.maximum.accumulate(np.where(np.append(False, goes_on), 0, steps))
  is_first = (steps - run_starts) % MOST_FRAMES == 0
  lowest = np.minimum.reduceat(numbers[order], np.flatnonzero(is_first))
  events = np.empty_like(numbers)
  events[order] = lowest[np.cumsum(is_first) - 1]
  return events
