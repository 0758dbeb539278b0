"""Write the boxes that were marked right as annotations.

comparative-sim export --index=my.index --format=coco --out=labelled
"""

from __future__ import annotations

from etils import epy

from comparative_sim import names
from comparative_sim.cli import layout, options

with epy.lazy_imports():
  from comparative_sim.search import session


def declare(flags: options.Parser) -> None:
  flags.path("index", "DIR", "The index that holds the marks.", required=True)
  flags.output("out", "DIR", "The folder for the annotations.", required=True)
  known = "coco", "yolo", "csv"
  flags.text("format", "NAME", "coco, yolo or csv.", type=str.lower, choices=known, default="coco")
  flags.texts("category", "NAMES", 'Only these categories, as "a; b". By default, all.')


def main(args: options.Arguments) -> str:
  index = session.Index(args.index)
  done = index.export(args.format, args.out, options.items(args.category) or None)
  lines = [
    f"Wrote {names.counted(done.boxes, 'annotation')} of "
    f"{names.counted(len(done.categories), 'category')}, on "
    f"{names.counted(done.photographs, 'photograph')}, to {done.path}."
  ]
  if done.lost:
    lines.append(
      f"Boxes left out, since the photograph is gone or has changed: {len(done.lost):,}. "
      f"The first is on {done.lost[0].image}."
    )
  images = {} if args.format == "yolo" else {"images": index.root}
  lines.append(f"To check them: {layout.command('inspect', data=done.path, **images)}")
  return "\n".join(lines)
