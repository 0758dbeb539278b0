"""`inspect`: what was read and what was skipped, for people and for programs."""

import dataclasses
import json
import textwrap
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from comparative_sim.data import naming, reading, sheets, splits
from comparative_sim.data.reading import DataSpec
from comparative_sim.data.regions import Dataset, FeatureSet
from comparative_sim.names import counted

_TAIL = ((1, 1), (2, 5), (6, 20), (21, 100))  # Regions a name; the last band is open.
_SHOWN = 15


def inspect(source: DataSpec, *, as_json: bool = False, regions: Path | None = None) -> str:
  """Returns the summary, and lists every region in the file `regions` if there is one."""
  dataset = reading.read(source, need_images=False)
  if regions:
    write_regions(dataset, regions)
  if as_json:
    return json.dumps(facts_of(dataset), indent=2)
  listed = f"The regions are listed in {regions}. " if regions else ""
  step = "Next, `suggest` drafts a table and `run` trains."
  if not len(dataset.index.names):
    step = "Nothing is outlined. Such photographs are for `rank`, and for `run --unlabelled`."
  return f"{as_text(dataset)}\n\n{listed}{step}"


def facts_of(dataset: Dataset) -> dict[str, Any]:
  """Returns the counts, the names from the commonest down, and every skipped item."""
  index = dataset.index
  counts = dict(sorted(Counter(index.names.tolist()).items(), key=lambda item: (-item[1], item[0])))
  if isinstance(dataset, FeatureSet):
    images, test_images = (
      len(set(each.tolist())) for each in (index.images, index.images[index.is_test])
    )
    own = {"features": dataset.features.shape[1]}
  else:
    images, test_images = len(dataset.photos), sum(p.split == "test" for p in dataset.photos)
    own = {"images_not_found": sum(photo.path is None for photo in dataset.photos)}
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


def as_text(dataset: Dataset) -> str:
  """Returns the summary that `inspect` prints."""
  facts = facts_of(dataset)
  sections = [_counts(facts), _long_tail(facts["names"]), _suspects(facts), _skipped(dataset)]
  return "\n\n".join("\n".join(map(_printable, lines)) for lines in sections if lines)


def one_line(dataset: Dataset) -> str:
  """Returns the format and the counts in a sentence."""
  index = dataset.index
  images = len(set(index.images.tolist()) if isinstance(dataset, FeatureSet) else dataset.photos)
  skipped = f"; {_items_skipped(dataset)} skipped" if dataset.skipped else ""
  regions = counted(len(index.names), "region")
  names = counted(len(set(index.names.tolist())), "name")
  return f"{regions} of {names} in {counted(images, 'image')} ({dataset.format}){skipped}"


def write_regions(dataset: Dataset, path: Path) -> None:
  """Writes one row a region. `area` counts the mask's pixels; what is not known is empty."""
  if isinstance(dataset, FeatureSet):
    names, images, _, known = dataset.index
    boxes = [[None] * 4] * len(names) if known is None else known.tolist()
    rows = (
      (*row[:2], *row[2], None) for row in zip(images.tolist(), names.tolist(), boxes, strict=True)
    )
  else:
    rows = (
      (photo.id, region.name, *region.box, region.area()) for photo, region in dataset.regions()
    )
  header = ("image", "name", "x", "y", "width", "height", "area")
  sheets.refuse_another(path, header)
  sheets.write_csv(path, header, rows)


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
  if missing := facts.get("images_not_found"):
    lines.append(
      f"{counted(missing, 'image')} not found. Name their folder with --images to train."
    )
  return lines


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


def _skipped(dataset: Dataset) -> list[str]:
  by_reason = defaultdict(list)
  for each in dataset.skipped:
    by_reason[each.reason].append(each.item)
  lines = [f"  {item}: {reason}" for reason, items in by_reason.items() for item in items]
  return [f"Skipped: {_items_skipped(dataset)}", *lines] if lines else ["Nothing was skipped."]


def _items_skipped(dataset: Dataset) -> str:
  return counted(sum(each.count for each in dataset.skipped), "item")


def _printable(line: str) -> str:
  """Returns the line without characters that would steer a terminal."""
  return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
