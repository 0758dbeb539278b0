"""Show what a data set holds, and what is skipped.

comparative-sim inspect --data=annotations
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import textwrap
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from etils import epy

from comparative_sim.cli import options

with epy.lazy_imports():
  from comparative_sim import names
  from comparative_sim.annotations import naming, reading, sheets, splits
  from comparative_sim.photos import regions
  from comparative_sim.storage import workdir

_TAIL = ((1, 1), (2, 5), (6, 20), (21, 100))  # Regions a name; the last band is open.
_SHOWN = 15
_HEADER = ("image", "name", "x", "y", "width", "height", "area")


def declare(flags: options.Parser) -> None:
  flags.path(
    "data", "PATH", "A data set's folder or annotation file, or a feature file.", required=True
  )
  flags.switch("json", "Print only JSON.")
  flags.output("regions", "FILE", "Also list every region in this CSV file.")
  options.declare_reading(flags)


def main(args: options.Arguments) -> str:
  table = args.regions and workdir.updating_table(args.regions, _HEADER, inputs=args.inputs)
  with table or contextlib.nullcontext() as draft:
    dataset = reading.read(options.source(args), need_images=False)
    if draft:
      write_regions(dataset, draft)
  if args.json:
    return json.dumps(facts_of(dataset), indent=2)
  listed = f"The regions are listed in {args.regions}. " if args.regions else ""
  step = "Next, `suggest` drafts a table and `run` trains."
  if not len(dataset.index.names):
    step = "Nothing is outlined. Such photographs are for `search`, and for `run --unlabelled`."
  return f"{as_text(dataset)}\n\n{listed}{step}"


def facts_of(dataset: regions.Dataset) -> dict[str, Any]:
  """Returns the counts, the names from the commonest down, and every skipped item."""
  index = dataset.index
  counts = dict(sorted(Counter(index.names.tolist()).items(), key=lambda item: (-item[1], item[0])))
  if isinstance(dataset, regions.FeatureSet):
    images, test_images = (
      len(set(each.tolist())) for each in (index.images, index.images[index.is_test])
    )
    own: dict[str, Any] = {"features": dataset.features.shape[1]}
  else:
    images, test_images = len(dataset.photos), sum(p.split == "test" for p in dataset.photos)
    missing = defaultdict(list)
    for photo in dataset.photos:
      if photo.path is None:
        missing[photo.belongs_in].append(photo.id)
    own = {
      "images_not_found": sum(map(len, missing.values())),
      "missing_by_folder": dict(missing),  # Under "" where the folder cannot be told.
      "test_copies": splits.copies(dataset),
    }
  test_regions = int(index.is_test.sum())
  split = {
    "train": {"images": images - test_images, "regions": len(index.names) - test_regions},
    "test": {"images": test_images, "regions": test_regions},
  }
  return {
    "format": dataset.format,
    "images": images,
    "regions": len(index.names),
    **own,
    "split": split if splits.has_split(dataset) else None,
    "names": counts,
    "suspects": [suspect._asdict() for suspect in naming.suspects(counts)],
    "skipped": list(map(dataclasses.asdict, dataset.skipped)),
  }


def as_text(dataset: regions.Dataset) -> str:
  """Returns the summary that `inspect` prints."""
  facts = facts_of(dataset)
  sections = [
    _counts(facts),
    _long_tail(facts["names"]),
    _suspects(facts),
    _missing(facts),
    _copies(facts),
    _skipped(dataset, bool(facts.get("images_not_found"))),
  ]
  return "\n\n".join("\n".join(map(_printable, lines)) for lines in sections if lines)


def one_line(dataset: regions.Dataset) -> str:
  """Returns the format and the counts in a sentence."""
  index = dataset.index
  images = len(
    set(index.images.tolist()) if isinstance(dataset, regions.FeatureSet) else dataset.photos
  )
  skipped = f"; {_items_skipped(dataset)} skipped" if dataset.skipped else ""
  found = names.counted(len(index.names), "region")
  kinds = names.counted(len(set(index.names.tolist())), "name")
  return f"{found} of {kinds} in {names.counted(images, 'image')} ({dataset.format}){skipped}"


def write_regions(dataset: regions.Dataset, path: Path) -> None:
  """Writes one row a region. `area` counts the mask's pixels; what is not known is empty."""
  if isinstance(dataset, regions.FeatureSet):
    labels, images, _, known = dataset.index
    boxes = [[None] * 4] * len(labels) if known is None else known.tolist()
    rows = (
      (*row[:2], *row[2], None) for row in zip(images.tolist(), labels.tolist(), boxes, strict=True)
    )
  else:
    rows = (
      (photo.id, region.name, *region.box, region.area()) for photo, region in dataset.regions()
    )
  sheets.write_csv(path, _HEADER, rows)


def _counts(facts: dict[str, Any]) -> list[str]:
  lines = [f"Format    {facts['format']}"]
  for key in ("images", "regions"):
    sides = ", ".join(f"{side[key]:,} {name}" for name, side in (facts["split"] or {}).items())
    lines.append(f"{key.title():<10}{facts[key]:,}" + (f" ({sides})" if sides else ""))
  lines.append(f"Names     {len(facts['names']):,}")
  if "features" in facts:
    lines.append(f"Features  {facts['features']:,} a region")
  if not facts["split"]:
    lines.append("The data has no split of its own, so a run draws a seeded one.")
  return lines


def _missing(facts: dict[str, Any]) -> list[str]:
  lines = []
  for folder, missing in facts.get("missing_by_folder", {}).items():
    them, their = ("it", "its") if len(missing) == 1 else ("them", "their")
    advice = f"Put {them} in {folder}, or name" if folder else "Name"
    lines.append(
      f"{names.counted(len(missing), 'image')} not found. {advice} {their} folder with --images."
    )
    lines += _some(missing)
  return lines


def _copies(facts: dict[str, Any]) -> list[str]:
  if not (copies := facts.get("test_copies")):
    return []
  count = f"{names.counted(len(copies), 'test image')} {'is' if len(copies) == 1 else 'are'}"
  title = f"{count} byte for byte the same as training images, which flatters the results."
  return [title, *_some([f"{test} = {train}" for test, train in copies.items()])]


def _some(items: list[str]) -> list[str]:
  rest = [f"and {len(items) - _SHOWN:,} more, which --json lists"] if items[_SHOWN:] else []
  return [f"  {item}" for item in items[:_SHOWN] + rest]


def _long_tail(counts: dict[str, int]) -> list[str]:
  if not counts:
    return []
  bands = {str(low) if low == high else f"{low} to {high}": (low, high) for low, high in _TAIL}
  bands[f"over {_TAIL[-1][1]}"] = _TAIL[-1][1] + 1, sum(counts.values())
  lines = [f"{'Regions a name':<16}{'Names':>8}{'Regions':>10}"]
  for title, (low, high) in bands.items():
    within = [count for count in counts.values() if low <= count <= high]
    lines.append(f"{title:<16}{len(within):>8,}{sum(within):>10,}")
  listed = [f"{name} ({count:,})" for name, count in counts.items()]
  ends = {"Commonest": listed[:_SHOWN], "Rarest": listed[_SHOWN:][-_SHOWN:]}
  for title, end in ends.items():
    if end:
      lines += textwrap.wrap(f"{title}: {', '.join(end)}", 100, subsequent_indent="  ")
  return lines


def _suspects(facts: dict[str, Any]) -> list[str]:
  counts = facts["names"]
  lines = [
    f"  {name!r} ({counts[name]:,}) and {other!r} ({counts[other]:,}): {kind}?"
    for name, other, kind in (suspect.values() for suspect in facts["suspects"])
  ]
  return (
    ["These may be one name each. They are kept apart; --aliases joins them.", *lines]
    if lines
    else []
  )


def _skipped(dataset: regions.Dataset, lacks_images: bool) -> list[str]:
  by_reason = defaultdict(list)
  for each in dataset.skipped:
    by_reason[each.reason].append(each.item)
  lines = [f"  {item}: {reason}" for reason, items in by_reason.items() for item in items]
  if not lines:
    return [] if lacks_images else ["Nothing was skipped."]
  return [f"Skipped: {_items_skipped(dataset)}", *lines]


def _items_skipped(dataset: regions.Dataset) -> str:
  return names.counted(sum(each.count for each in dataset.skipped), "item")


def _printable(line: str) -> str:
  """Returns the line without characters that would steer a terminal."""
  return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
