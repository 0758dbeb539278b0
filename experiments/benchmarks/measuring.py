"""Clocks, memory and tables."""

import concurrent.futures
import logging
import multiprocessing
import os
import re
import statistics
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from comparative_sim.progress import log

T = TypeVar("T")
Row = dict[str, object]

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def timed(function: Callable[..., T], *args: Any) -> tuple[T, float]:
  """Returns the result and the seconds that it took."""
  start = time.perf_counter()
  return function(*args), time.perf_counter() - start


def warm(function: Callable[..., T], *args: Any, repeats: int = 5) -> tuple[T, float]:
  """Calls once to compile. Returns that result and the median seconds of further calls."""
  return function(*args), statistics.median(timed(function, *args)[1] for _ in range(repeats))


def silence() -> None:
  log.setLevel(logging.ERROR)


def in_new_process(function: Callable[..., T], *args: Any) -> T:
  context = multiprocessing.get_context("spawn")
  with concurrent.futures.ProcessPoolExecutor(1, context, initializer=silence) as pool:
    return pool.submit(function, *args).result()


def peak_gigabytes() -> float:
  """This process's largest resident size, mapped files included. It is NaN except on Linux."""
  status = Path("/proc/self/status")  # `getrusage` would report the parent's peak.
  found = re.search(r"VmHWM:\s*(\d+)", status.read_text() if status.exists() else "")
  return int(found[1]) * 1024 / 1e9 if found else float("nan")


def markdown(rows: Iterable[Row]) -> str:
  rows = list(rows)
  columns = list(dict.fromkeys(column for row in rows for column in row))
  lines = [columns, ["---"] * len(columns)]
  lines += [[_text(row.get(column, "")) for column in columns] for row in rows]
  return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _text(value: object) -> str:
  if isinstance(value, float):
    return f"{value:.{3 if abs(value) < 1 else 2 if abs(value) < 10 else 1}f}"
  return f"{value:,}" if isinstance(value, int) else str(value)
