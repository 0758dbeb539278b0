"""Messages and progress bars. Both follow the level of the `comparative_sim` logger."""

import logging
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")

log = logging.getLogger("comparative_sim")


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
  """Yields `items`, with a progress bar once the loop has taken two seconds."""
  return tqdm(
    items,
    description,
    total,
    leave=False,
    delay=2,
    mininterval=0.5,
    disable=not log.isEnabledFor(logging.INFO),
  )
