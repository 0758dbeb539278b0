"""Several processes as one job, on JAX's distributed runtime."""

from collections.abc import Mapping, Sequence

import jax
import numpy as np
from jax.experimental import multihost_utils

from comparative_sim.data.regions import Photo
from comparative_sim.errors import InputError
from comparative_sim.features import descriptors, extraction
from comparative_sim.features.base import Descriptor
from comparative_sim.features.extraction import Rows
from comparative_sim.progress import log

_HEARTBEAT_SECONDS = 30  # A process that is silent for so long is taken for dead.
_REPORT_SECONDS = 24 * 3600  # The others wait while the first evaluates and writes.
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


def join(coordinator: str, count: int | None, number: int | None) -> None:
  """Joins a job. Without a `count` and `number`, they are read from Slurm's or MPI's variables."""
  if (count is None) != (number is None) or (count is not None and number not in range(count)):
    raise InputError("Give both --num_processes=N and a --process_id from 0 to N - 1, or neither.")
  is_local = coordinator.rpartition(":")[0] in _LOOPBACK
  try:
    jax.distributed.initialize(
      coordinator,
      count,
      number,
      cluster_detection_method=None if count is None else "deactivate",
      coordinator_bind_address=coordinator if is_local else None,
      heartbeat_timeout_seconds=_HEARTBEAT_SECONDS,
      shutdown_timeout_seconds=_REPORT_SECONDS,
    )
  except (RuntimeError, ValueError) as error:
    raise InputError(
      f"Cannot join the job at --coordinator={coordinator}: {error} Give HOST:PORT and, outside "
      "Slurm, --num_processes and --process_id."
    ) from error
  multihost_utils.sync_global_devices("joined")  # Connects now, while all are at the same point.
  log.info(f"Process {jax.process_index()} of {jax.process_count()}; {jax.device_count()} devices.")


def is_first() -> bool:
  """Tells whether this is the process that writes."""
  return jax.process_index() == 0


def agreed(descriptor: Descriptor) -> Descriptor:
  """Returns the first process's descriptor: another processor may learn another codebook."""
  settings, learned = descriptors.to_state(descriptor)
  if jax.process_count() == 1 or not learned:
    return descriptor
  return descriptors.from_state(settings, multihost_utils.broadcast_one_to_all(learned))


def describe(photos: Sequence[Photo], by_name: Mapping[str, Descriptor]) -> dict[str, Rows]:
  """As `extraction.describe`, with each process taking a share of the photographs."""
  if jax.process_count() == 1:
    return extraction.describe(photos, by_name)
  parts = np.array_split(np.arange(len(photos)), jax.process_count())
  shares = [[photos[number] for number in part] for part in parts]
  sizes = [sum(len(photo.regions) for photo in share) for share in shares]
  log.info(f"This process describes {len(shares[jax.process_index()]):,} of the images.")
  own = extraction.describe(shares[jax.process_index()], by_name)

  def gathered(rows: Rows) -> np.ndarray:
    padded = np.pad(rows[:], ((0, max(sizes) - len(rows)), (0, 0)))
    blocks = multihost_utils.process_allgather(padded)
    return np.concatenate([block[:size] for block, size in zip(blocks, sizes, strict=True)])

  return {
    name: extraction.LazyRows(photos, descriptor) if descriptor.costly else gathered(own[name])
    for name, descriptor in by_name.items()
  }
