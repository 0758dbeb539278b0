"""Describe the new and changed photographs of a folder, so that they can be searched.

comparative-sim index --data=photos --index=my.index
"""

from __future__ import annotations

from etils import epy

from comparative_sim import names
from comparative_sim.cli import layout, options

with epy.lazy_imports():
  from comparative_sim.search import indexing


def declare(flags: options.Parser) -> None:
  flags.path("data", "DIR", "The photographs. Subfolders are read too.", required=True)
  flags.output("index", "DIR", "The index, which is made or brought up to date.", required=True)
  declare_networks(flags)
  options.declare_job(flags)


def declare_networks(flags: options.Parser) -> None:
  """Declares what shapes a new index. An existing one remembers them."""
  flags.text(
    "preset",
    "NAME",
    "For a new index: default, which downloads 700 MB; quick, which is faster and finds less; or "
    "windows, which needs no download and reads no words.",
  )
  flags.text("detector", "MODEL", "An OWL-ViT on the Hugging Face hub, or a folder with its files.")
  flags.text("encoder", "MODEL", "A DINOv2, likewise.")


def main(args: options.Arguments) -> str:
  options.join_job(args)
  if not (done := update(args)):
    return ""
  search = layout.command("search", index=args.index, category="NAME", out="found")
  return f"{done}\nNext: {search}\n  or: {layout.command('review', index=args.index)}"


def update(args: options.Arguments) -> str:
  """Updates the index, and says what was done. A job's other processes say nothing."""
  done = indexing.update(args.index, args.data, args.preset, args.detector, args.encoder)
  if done is None:
    return ""
  indexing.warn_of_skipped(done)
  others = ", ".join(f"{count:,} {suffix}" for suffix, count in sorted(done.passed_over.items()))
  sentences = {
    f"Exact copies, which count once: {done.copies:,}.": done.copies,
    f"Files that are gone: {done.removed:,}.": done.removed,
    f"Skipped, as they cannot be read: {len(done.skipped):,}.": done.skipped,
    f"Not photographs: {others}.": others,
  }
  held = f"{args.index} holds {names.counted(done.photographs, 'photograph')}"
  rest = (sentence for sentence, applies in sentences.items() if applies)
  return " ".join([f"{held}, {done.described:,} of them new.", *rest])
