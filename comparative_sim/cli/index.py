"""Describe the new and changed photographs and clips of a folder, so that they can be searched.

comparative-sim index --data=photos --index=my.index
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from etils import epy

from comparative_sim import names
from comparative_sim.cli import layout, options

with epy.lazy_imports():
  from comparative_sim import index_api
  from comparative_sim.index import indexing


def declare(flags: options.Parser) -> None:
  flags.path(
    "data", "DIR", "The photographs and video clips. Subfolders are read too.", required=True
  )
  flags.output("index", "DIR", "The index, which is made or brought up to date.", required=True)
  declare_networks(flags)
  flags.path("model", "DIR", "An exported model, whose networks the index is to have.")
  flags.path(
    "stations",
    "TABLE",
    "Columns folder and station, and optionally latitude, longitude, start, end, clock_shift and "
    "time_zone. The index keeps it until another is given.",
  )
  flags.switch(
    "file_dates",
    "Give a clip that records no time the date of its file, which copying may have changed. The "
    "index remembers this until --nofile_dates.",
    default=None,
  )
  flags.switch("remove", "Take this folder out of the index. Its marks and files are kept.")
  options.declare_job(flags)


def declare_networks(flags: options.Parser) -> None:
  """Declares what shapes a new index, or adds to one. An index remembers them."""
  flags.text(
    "preset",
    "NAME",
    "default; boxes, which runs the detector on a fixed camera's frames too; quick, which is "
    "faster and finds less; whole, which draws no boxes; or windows, which needs no download and "
    "reads no words. A later default adds to whole.",
  )
  flags.text("detector", "MODEL", "A name on the Hugging Face hub or a folder, for the preset's.")
  flags.texts("encoder", "MODEL", "Likewise, for the preset's encoder of the same family.")


def main(args: options.Arguments) -> str:
  if args.remove:
    removed = names.counted(indexing.remove(args.index, args.data), "file")
    return f"Took {args.data}, with {removed}, out of {args.index}."
  options.join_job(args)
  if not (done := update(args, args.model, file_dates=args.file_dates, stations=args.stations)):
    return ""
  given = {"index": args.index, **({"model": args.model} if args.model else {})}
  first = layout.command("review", **given, similar="CHECKLIST")
  second = layout.command("search", **given, category="NAME", out="found")
  if args.model:
    first = layout.command("label", **given, out="labels")
    second = layout.command("review", **given)
  return f"{done}\nNext: {first}\n  or: {second}"


def update(args: options.Arguments, model: Path | None, **given: Any) -> str:
  """Updates the index, and says what was done. A job's other processes say nothing."""
  done = indexing.update(
    args.index, args.data, args.preset, args.detector, args.encoder, model, **given
  )
  if done is None:
    return ""
  indexing.warn_of_skipped(done)
  index = index_api.Index(args.index)
  index._finish()
  snapshot = index.snapshot()
  undated, clips = snapshot.time_note(), snapshot.clips[snapshot.clips > 0].tolist()
  lacks_dates = "clip" in undated and not given.get("file_dates")
  others = ", ".join(f"{count:,} {suffix}" for suffix, count in sorted(done.passed_over.items()))
  sentences = {
    f"Frames of {names.counted(len(set(clips)), 'clip')} among them: {len(clips):,}.": clips,
    f"Stations: {len(index.stations()):,}.": given.get("stations"),
    f"Photographs whose vectors were damaged: {done.repaired:,}.": done.repaired,
    f"Copies, RAW files and Live Photos' clips, which count once: {done.copies:,}.": done.copies,
    f"Files that are gone: {done.removed:,}.": done.removed,
    f"Skipped, as they cannot be read: {len(done.skipped):,}.": done.skipped,
    f"Damaged, and searched as far as they go: {len(done.damaged):,}.": done.damaged,
    f"Left out, such as recycle bins: {len(done.left_out):,}.": done.left_out,
    undated: undated,
    "--file_dates gives a clip the date of its file, if copying has kept that.": lacks_dates,
    f"Not photographs: {others}.": others,
    f"{done.table} lists what is not shown.": any(
      (done.copies, done.skipped, done.damaged, done.left_out)
    ),
  }
  held = f"{args.index} holds {names.counted(done.photographs, 'photograph')}"
  rest = (sentence for sentence, applies in sentences.items() if applies)
  return " ".join([f"{held}, {done.described:,} of them newly described.", *rest])
