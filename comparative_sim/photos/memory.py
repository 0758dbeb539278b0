"""Bounds the pixels that all threads hold at a time."""

import contextlib
import ctypes
import platform
import threading
from collections.abc import Iterator

from PIL import Image

PIXELS_AT_ONCE = 100_000_000  # Decoded by all threads together: about 0.8 GB.
STRIP = 256  # Rows that are converted at a time, so that no whole copy is made on the way.

_LARGE = 16_000_000  # Pixels whose memory is worth handing back to the system.


class _Budget:
  """Lets threads hold PIXELS_AT_ONCE between them, in turn. A larger picture goes alone."""

  def __init__(self) -> None:
    self._held: dict[int, int] = {}  # Pixels by thread.
    self._queue = threading.Lock()  # Keeps small pictures from overtaking a large one for ever.
    self._freed = threading.Condition()

  @contextlib.contextmanager
  def hold(self, pixels: int) -> Iterator[None]:
    """Waits for room for `pixels`, and keeps it for the block. An inner block takes no more."""
    thread, held = threading.get_ident(), self._held
    if thread in held:
      yield
      return
    with self._queue, self._freed:
      self._freed.wait_for(lambda: not held or sum(held.values()) + pixels <= PIXELS_AT_ONCE)
      held[thread] = pixels
    try:
      yield
    finally:
      if pixels > _LARGE:
        _give_memory_back()
      with self._freed:
        del held[thread]
        self._freed.notify()


reserved = _Budget().hold  # Decoding reserves for itself. So must a thread that keeps the pixels.


def replaced(old: Image.Image, new: Image.Image) -> Image.Image:
  old.close()  # Frees its pixels at once, whoever else refers to it.
  return new


def _give_memory_back() -> None:
  """glibc keeps what a thread frees for that thread, so each would keep a whole picture's worth."""
  if platform.libc_ver()[0] == "glibc":
    ctypes.CDLL(None).malloc_trim(0)
