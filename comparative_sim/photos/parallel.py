"""Work on several photographs at once. OpenCV, Pillow, NumPy and JAX all release the GIL."""

import collections
import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import threadpoolctl

T = TypeVar("T")
U = TypeVar("U")

_MAX_THREADS = 16  # Each may hold a decoded photograph.

_blas_lock = threading.Lock()
_blas_limits: list[threadpoolctl.threadpool_limits] = []  # One for each `imap` that is running.


def imap(function: Callable[[T], U], items: Iterable[T], uses_blas: bool = True) -> Iterator[U]:
  """Like `map`, on every core, and never more than a few items ahead of the consumer.

  After an error or Ctrl-C, only the items that have started are finished.
  """
  import cv2

  threads = min(cv2.getNumberOfCPUs(), _MAX_THREADS)  # Respects affinity and container quotas.
  pending: collections.deque[Future[U]] = collections.deque()
  pool = ThreadPoolExecutor(threads)
  with _single_threaded_blas() if uses_blas else contextlib.nullcontext():
    try:
      for item in items:
        pending.append(pool.submit(function, item))
        if len(pending) > 2 * threads:
          yield pending.popleft().result()
      while pending:
        yield pending.popleft().result()
    finally:
      pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def _single_threaded_blas() -> Iterator[None]:
  """The cores are taken already, so BLAS's own threads would only spin.

  The limit is the whole process's. Limits are undone latest first, whichever `imap` ends first.
  """
  with _blas_lock:
    _blas_limits.append(threadpoolctl.threadpool_limits(1, "blas"))
  try:
    yield
  finally:
    with _blas_lock:
      _blas_limits.pop().restore_original_limits()
