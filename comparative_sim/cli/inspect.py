"""`inspect`: what was read, and what was skipped."""

import json
from pathlib import Path

from comparative_sim.data import reading, summary
from comparative_sim.data.reading import Source


def inspect(source: Source, *, as_json: bool = False, regions: Path | None = None) -> str:
  """Returns the summary, and lists every region in the file `regions` if there is one."""
  dataset = reading.read(source, need_images=False)
  if regions:
    summary.write_regions(dataset, regions)
  if as_json:
    return json.dumps(summary.as_json(dataset), indent=2)
  listed = f"The regions are listed in {regions}. " if regions else ""
  step = "Next, `suggest` drafts a table and `run` trains."
  if not len(dataset.index.names):
    step = "Nothing is outlined. Such photographs are for `rank`, and for `run --unlabelled`."
  return f"{summary.as_text(dataset)}\n\n{listed}{step}"
