"""Draft a similarity table from the names alone.

comparative-sim suggest --data=annotations --out=similar.csv
"""

from __future__ import annotations

from etils import epy

from comparative_sim.cli import options

with epy.lazy_imports():
  from comparative_sim import configuration
  from comparative_sim.annotations import reading, similarity, splits
  from comparative_sim.cli import preparing
  from comparative_sim.model import meaning
  from comparative_sim.storage import workdir

_HEADER = ("category", "aspect", "similar")


def declare(flags: options.Parser) -> None:
  flags.path(
    "data", "PATH", "A data set's folder or annotation file, or a feature file.", required=True
  )
  flags.output("out", "FILE", "The table.", required=True)
  flags.texts("category", "NAMES", 'As "a; b". By default, the rare names.')
  flags.switch("overwrite", "Replace the table that is there.")
  options.declare_reading(flags)


def main(args: options.Arguments) -> str:
  source, out = options.source(args), args.out
  with workdir.updating_table(out, _HEADER, inputs=args.inputs, overwrite=args.overwrite) as draft:
    dataset = reading.read(source, need_images=False)
    preparing.require_regions(dataset, source)
    config = configuration.get_config()  # Prototypes must have regions on `run`'s training side.
    counts = preparing.training_counts(splits.assign(dataset, config.test_fraction, config.seed))
    table, basis = meaning.draft(counts, options.items(args.category))
    similarity.write(table, draft)
  return (
    f"Drafted {len(table):,} categories from their names, by {basis}. Edit {out}, then pass it to "
    "`run` as --similar."
  )
