"""Search photographs or annotated regions for a category of a trained run.

comparative-sim rank --workdir=runs/first --data=photos --category=serval --out=found
"""

from __future__ import annotations

from etils import epy

from comparative_sim import names
from comparative_sim.cli import hit_files, layout, options
from comparative_sim.errors import InputError

with epy.lazy_imports():
  from comparative_sim import progress
  from comparative_sim.cli import pool as pools
  from comparative_sim.cli import restoring
  from comparative_sim.features import proposers
  from comparative_sim.reports import gallery
  from comparative_sim.runs import run_ranking


def declare(flags: options.Parser) -> None:
  flags.path("workdir", "DIR", "The folder of the run.", required=True)
  flags.path(
    "data", "PATH", "A folder of photographs, annotated data, or a feature file.", required=True
  )
  flags.texts("category", "NAME", 'A category, or several as "a; b".', required=True)
  flags.output(
    "out",
    "DIR",
    "For the tables, hits.json and gallery.html. It replaces an earlier search's.",
    required=True,
  )
  flags.number("top", "K", "Hits for each category.", default=50, low=1)
  flags.text(
    "proposer",
    "NAME",
    "Where a bare photograph's boxes come from: windows, or detector, which downloads 613 MB.",
    default="windows",
    choices=("windows", "detector"),
  )
  flags.text("detector", "MODEL", "Take the boxes from this detector: a hub name, or a folder.")
  flags.switch("keep_confirmed", "Also search the photographs that have a right mark.")
  options.declare_kernel_file(flags)
  options.declare_reading(flags, test_data=False)


def main(args: options.Arguments) -> str:
  run, source = restoring.restore(args.workdir, args.config), options.source(args)
  wanted = options.items(args.category) or args.category
  columns = list(dict.fromkeys(_column(run, name, args) for name in wanted))
  with hit_files.staging(args.out, args.inputs) as staging:
    uses_detector = args.detector or args.proposer == "detector"
    detector = proposers.detector_model(args.detector) if uses_detector else None
    pool = pools.read(run.model, source, detector)
    what = "regions" if not pool.is_bare else "detected boxes" if detector else "windows"
    progress.log.info(f"Searching the {what} of {names.counted(len(pool), 'image')}.")
    rankings = run_ranking.rankings(
      run.model, pool, columns, args.top, run.marks, args.keep_confirmed
    )
    if len(pool.skipped) == len(pool):
      raise InputError(f"No image of {source.data} can be read. Check --data and --images.")
    from_file = {"data": source.data} if isinstance(pool, pools.FeaturePool) else {}
    flags = {"workdir": args.workdir, "examples": gallery.PLACEHOLDER, **from_file}
    learn, sent = layout.command("add", **flags), layout.command_for_sending("add", **flags)
    root = source.images or source.data
    hit_files.write(staging, rankings, has_boxes=pool.has_boxes, root=root)
    gallery.write(staging / layout.GALLERY, rankings, sent, run.marks)

  lost = len(pool.skipped) + pool.unopened
  skipped = f" Images skipped: {lost:,}." if lost else ""
  notes = "".join(f"{note}\n" for note in rankings[0].notes) if len(rankings) == 1 else ""
  total = sum(len(ranking.hits) for ranking in rankings)
  return (
    f"Wrote {names.counted(total, 'hit')} to {args.out / layout.RANKING}.{skipped}\n"
    f"{notes}"
    f"Open {args.out / layout.GALLERY} and mark them. To learn from the saved marks: {learn}"
  )


def _column(run: restoring.Run, name: str, args: options.Arguments) -> int:
  counts = {names.fold(known): count for known, count in run.model.sample.counts.items()}
  if names.fold(name) in counts.keys() - map(names.fold, run.model.categories):
    raise InputError(
      f"{name!r} has {names.counted(counts[names.fold(name)], 'training region')}, but the run's "
      "table did not list it as a category. Learn it first: "
      f"{layout.command('add', workdir=args.workdir, category=name)}"
    )
  return restoring.column(run.model, name)
