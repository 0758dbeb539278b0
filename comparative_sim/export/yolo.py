"""Ultralytics' YOLO layout: `data.yaml`, and a text file of boxes for each picture."""

from collections.abc import Sequence
from pathlib import Path

import yaml

from comparative_sim.annotations import sheets
from comparative_sim.export import pictures, subsets
from comparative_sim.export.contents import Contents
from comparative_sim.export.pictures import Copy

FILE, FOLDER, PREDICTIONS = "data.yaml", "labels", "predictions.csv"


def write_subsets(folder: Path, contents: Contents, written: Sequence[Copy]) -> None:
  """Writes the labels. Their lines have no room for a probability, so a table holds that."""
  for subset in {subsets.TRAIN, subsets.VAL, *(each.subset for each in written)}:
    (folder / FOLDER / subset).mkdir(parents=True)
  predictions = []
  for picture in written:
    across, down = picture.annotated.photograph.size
    lines = []
    for line, each in enumerate(picture.annotated.annotations, 1):
      x, y, width, height = each.box
      values = ((x + width / 2) / across, (y + height / 2) / down, width / across, height / down)
      number = contents.class_numbers[each.category]
      lines.append(f"{number} {' '.join(f'{value:.7f}' for value in values)}\n")
      if each.probability is not None:
        predictions.append([str(picture.path), line, each.category, round(each.probability, 4)])
    label = folder / FOLDER / picture.subset / f"{picture.path.stem}.txt"
    label.write_bytes("".join(lines).encode())
  if contents.has_predictions:
    header = ["picture", "line", "category", "probability"]
    sheets.write_csv(folder / PREDICTIONS, header, predictions)

  # Without a `path`, Ultralytics starts from this file, so the folder can be moved.
  settings: dict[str, object] = {
    subset: f"{pictures.FOLDER}/{subset}" for subset in (subsets.TRAIN, subsets.VAL)
  }
  settings["names"] = _names(contents)
  # Escapes keep the names whole for loaders that read it in the system's encoding.
  (folder / FILE).write_text(yaml.safe_dump(settings, sort_keys=False), "ascii")


def _names(contents: Contents) -> dict[int, str]:
  """Ultralytics allows no gap in the numbers, such as a category that is left out leaves."""
  known = {number: name for name, number in contents.class_numbers.items()}
  last = max(contents.class_numbers[name] for name in contents.categories)
  return {number: known.get(number, f"unused {number}") for number in range(last + 1)}
