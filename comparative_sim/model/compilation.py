"""Keeps compiled programs on disk, so that only the first process has to compile them."""

import functools
import os
import warnings

import jax
from jax.experimental.compilation_cache import compilation_cache

from comparative_sim.features import cache


@functools.cache
def use_cache() -> None:
  """Turns on JAX's persistent compilation cache, unless the user has set it up or turned it off."""
  if jax.config.jax_compilation_cache_dir or not jax.config.jax_enable_compilation_cache:  # type: ignore[attr-defined]
    return
  folder = cache.root() / "compiled"
  try:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # Its files are code, and get run.
  except OSError:
    return
  if not os.access(folder, os.W_OK):
    return
  # A full disk or a damaged entry only costs a compilation.
  warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
  jax.config.update("jax_compilation_cache_dir", str(folder))
  jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
  compilation_cache.reset_cache()  # If JAX has compiled before, it remembers having no cache.
