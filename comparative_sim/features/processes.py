"""Several processes as one job, on JAX's distributed runtime."""

import contextlib
import os
import socket
from collections.abc import Mapping, Sequence

import jax
import numpy as np
from jax.experimental import multihost_utils

from comparative_sim import names
from comparative_sim.errors import InputError
from comparative_sim.features import descriptors, extraction
from comparative_sim.features.base import Descriptor
from comparative_sim.features.extraction import Rows
from comparative_sim.photos.regions import Photo
from comparative_sim.progress import log

_HEARTBEAT_SECONDS = 30  # A process that is silent for so long is taken for dead.
_REPORT_SECONDS = 24 * 3600  # The others wait while the first evaluates and writes.
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


def join(coordinator: str, count: int | None, number: int | None) -> None:
  """Joins a job. It changes JAX's global settings, so only the command line calls it.

  Without a `count` and `number`, they are read from Slurm's or MPI's variables.
  """
  if (count is None) != (number is None) or (count is not None and number not in range(count)):
    raise InputError("Give both --num_processes=N and a --process_id from 0 to N - 1, or neither.")
  is_local = coordinator.rpartition(":")[0] in _LOOPBACK
  # It would catch SIGTERM and leave the stopping to us, so that `kill` and Slurm did nothing.
  jax.config.update("jax_enable_preemption_service", False)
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
  _take_own_gpus()
  multihost_utils.sync_global_devices("joined")  # Connects now, while all are at the same point.
  log.info(f"Process {jax.process_index()} of {jax.process_count()}; {jax.device_count()} devices.")


def _take_own_gpus() -> None:
  """Splits a host's GPUs among the processes that see the same ones. Each would claim them all."""
  # JAX has no public way to talk, or to count GPUs, before its devices are chosen.
  from jax._src.distributed import global_state as state

  assert state.client is not None
  chosen = jax.config.read("jax_cuda_visible_devices")  # By Slurm, or JAX_LOCAL_DEVICE_IDS.
  place = repr((socket.gethostname(), os.environ.get("CUDA_VISIBLE_DEVICES"), chosen))
  state.client.key_value_set(f"place/{state.process_id}", place)
  neighbours = [
    number
    for number in range(state.num_processes)
    if state.client.blocking_key_value_get(f"place/{number}", 1000 * _HEARTBEAT_SECONDS) == place
  ]
  if len(neighbours) > 1 and (count := _count_gpus()):
    gpus = list(map(str, range(count))) if chosen == "all" else chosen.split(",")
    if not (share := len(gpus) // len(neighbours)):
      raise InputError(
        f"{len(neighbours)} processes on this host see {names.counted(len(gpus), 'GPU')}, and each "
        "needs its own. Start fewer, or set JAX_PLATFORMS=cpu."
      )
    start = share * neighbours.index(state.process_id)
    jax.config.update("jax_cuda_visible_devices", ",".join(gpus[start : start + share]))


def _count_gpus() -> int:
  """Returns the number of NVIDIA GPUs that JAX would use, without claiming any."""
  from jax._src.lib import cuda_versions

  platforms = jax.config.values["jax_platforms"] or "cuda"
  if cuda_versions is not None and ("cuda" in platforms or "gpu" in platforms):
    with contextlib.suppress(RuntimeError):  # There is no driver.
      return cuda_versions.cuda_device_count()
  return 0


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
