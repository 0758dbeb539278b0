"""Messages and progress bars. Both follow the level of the `comparative_sim` logger."""

import logging
import math
import operator
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")

_SECONDS_A_LINE = 20


def _escape(record: logging.LogRecord) -> bool:
  """A file's name may be any bytes, and a handler that writes UTF-8 would fail on it."""
  record.msg = str(record.msg).encode(errors="backslashreplace").decode()
  return True


log = logging.getLogger("comparative_sim")
log.addFilter(_escape)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
  """Yields `items`. Once that has taken a while, it shows how far it is and the time left.

  A terminal gets a bar, and a log file a line now and then.
  """
  if sys.stderr is None or not sys.stderr.isatty():
    return _with_lines(items, description, total)
  is_quiet = not log.isEnabledFor(logging.INFO)
  return tqdm(items, description, total, leave=False, delay=2, mininterval=0.5, disable=is_quiet)


def _with_lines(items: Iterable[T], description: str, total: int | None) -> Iterator[T]:
  total = total or operator.length_hint(items)
  done_before, last = 0, time.monotonic()
  pace = None  # Seconds an item. Recent items count most: the first may be cached, or compile.
  for done, item in enumerate(items, 1):
    yield item
    if (now := time.monotonic()) - last > _SECONDS_A_LINE:
      recent = (now - last) / (done - done_before)
      if done > 1:  # The first item alone is mostly the wait for its networks.
        pace = recent if pace is None else (pace + recent) / 2
      line = f"{description}: {done:,}" + (f" of {total:,}" if total else "")
      if pace and done < total:
        line += f", about {_span(pace * (total - done))} left"
      log.info(line)
      done_before, last = done, now


def _span(seconds: float) -> str:
  hours, minutes = divmod(round(seconds / 60), 60)
  if hours:
    return f"{hours:,} h {minutes} min"
  return f"{minutes} min" if seconds >= 90 else f"{math.ceil(seconds)} s"
