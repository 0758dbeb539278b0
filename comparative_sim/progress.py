"""Messages and progress bars. Both follow the level of the `comparative_sim` logger."""

import logging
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
  """Yields `items`. Once that has taken a while, a terminal shows a bar, and a log file lines."""
  if sys.stderr is None or not sys.stderr.isatty():
    return _with_lines(items, description, total)
  is_quiet = not log.isEnabledFor(logging.INFO)
  return tqdm(items, description, total, leave=False, delay=2, mininterval=0.5, disable=is_quiet)


def _with_lines(items: Iterable[T], description: str, total: int | None) -> Iterator[T]:
  total = total or operator.length_hint(items)
  last = time.monotonic()
  for done, item in enumerate(items, 1):
    yield item
    if time.monotonic() - last > _SECONDS_A_LINE:
      log.info(f"{description}: {done:,}" + (f" of {total:,}" if total else ""))
      last = time.monotonic()
