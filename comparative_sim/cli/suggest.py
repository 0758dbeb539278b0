"""`suggest`: draft a similarity table from names alone."""

from collections.abc import Sequence
from pathlib import Path

from comparative_sim import configuration
from comparative_sim.cli import preparing
from comparative_sim.data import reading, splits
from comparative_sim.data.reading import Source
from comparative_sim.data.similarity import writing
from comparative_sim.errors import InputError
from comparative_sim.model import suggestion


def suggest(
  source: Source, out: Path, categories: Sequence[str] = (), *, overwrite: bool = False
) -> str:
  """Writes a table for `categories`, or else for the data's rare names."""
  if out.exists() and not overwrite:
    raise InputError(f"{out} exists, and may hold your edits. Name another, or pass --overwrite.")
  dataset = reading.read(source, need_images=False)
  preparing.require_regions(dataset, source)
  config = configuration.get_config()  # Prototypes must have regions on `run`'s training side.
  dataset = splits.assign(dataset, config.test_fraction, config.seed)
  table, basis = suggestion.draft(preparing.training_counts(dataset), categories)
  out.parent.mkdir(parents=True, exist_ok=True)
  writing.write(table, out)
  return (
    f"Drafted {len(table):,} categories from their names, by {basis}. Edit {out}, then pass it to "
    "`run` as --similar."
  )
