"""Messages and progress bars. Both follow the level of the `comparative_sim` logger."""

import logging
import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")

log = logging.getLogger("comparative_sim")


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
  """Yields `items`, with a progress bar once the loop has taken a while."""
  is_terminal = sys.stderr is not None and sys.stderr.isatty()
  return tqdm(
    items,
    description,
    total,
    leave=False,
    delay=2 if is_terminal else 10,
    mininterval=0.5 if is_terminal else 10,  # A log file keeps every update.
    disable=not log.isEnabledFor(logging.INFO),
  )
