"""Regions that come with their features: NumPy arrays, or a table with a column a feature."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from comparative_sim.annotations import sheets, splits
from comparative_sim.annotations.formats.base import ReadState
from comparative_sim.errors import InputError
from comparative_sim.photos import files
from comparative_sim.photos.regions import FeatureSet, RegionIndex
from comparative_sim.progress import log

_KEYS = ("features", "names", "images", "split", "boxes")
TITLES = {
  "names": ("name", "names", "label", "labels", "class", "category"),
  "images": ("image", "images", "file", "filename", "file_name", "path", "image_id"),
  "split": ("split", "subset"),
}
_BOX = ("x", "y", "width", "height")
_NOT_FEATURES = re.compile(r"|id|index|unnamed: \d+")
_BLOCK_VALUES = 2**22


def claim_arrays(tree: files.Tree) -> list[Path]:
  return tree.ending(".npz", ".npy" if tree.is_file else "features.npy")


def read_arrays(paths: list[Path], state: ReadState) -> FeatureSet:
  state.used.update(p.with_name(f"{key}.npy") for p in paths for key in _KEYS if p.suffix == ".npy")
  return _gather(paths, state.tree, lambda path: _build(path, _load_arrays(path)))


def _load_arrays(path: Path) -> Mapping[str, np.ndarray]:
  key = "features"
  try:
    if path.suffix.lower() == ".npz":
      with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        # Other keys are listed for the message about a missing one, and not loaded.
        arrays = dict(zip(archive, itertools.repeat(np.empty(0))))
        for key in filter(archive.__contains__, _KEYS):
          arrays[key] = np.asarray(archive[key])
        return arrays
    arrays = {}
    for key in _KEYS:
      if (part := path.with_name(f"{key}.npy")).exists():
        arrays[key] = np.load(part, mmap_mode="r" if key == "features" else None)
    return arrays
  except Exception as error:  # NumPy, zipfile and zlib each have their own.
    if "object" in str(error).lower() and isinstance(error, ValueError):
      kind = "float" if key in ("features", "boxes") else "str"
      raise InputError(
        f"{path}: {key!r} holds Python objects, which are never unpickled. "
        f"Save it as np.array({key}, dtype={kind})."
      ) from error
    raise InputError(f"{path} cannot be read ({error}). Save it again with NumPy.") from error


def claim_table(tree: files.Tree) -> list[Path]:
  paths = tree.ending(".csv", ".tsv", ".xlsx")
  if tree.is_file:
    return paths or tree.ending(".txt")
  # Among photographs, a table holds labels or notes. A similarity table holds no features.
  return [] if tree.pictures else [path for path in paths if _may_hold_features(path)]


def read_table(paths: list[Path], state: ReadState) -> FeatureSet:
  return _gather(paths, state.tree, _load_table)


def _may_hold_features(path: Path) -> bool:
  try:
    titles, rows = _split_off_header(path)
  except InputError:
    return False
  return "similar" not in titles and any(map(sheets.NUMERIC.fullmatch, rows[0].cells))


def _split_off_header(path: Path) -> tuple[list[str], list[sheets.Row]]:
  rows = sheets.read_rows(path)
  for position, row in enumerate(rows[:-1][:100]):
    titles = sheets.titles(row)
    if set(titles) & set(TITLES["names"]) and sum(map(bool, titles)) > 1:
      return titles, [each for each in rows[position + 1 :] if each.cells != row.cells] or rows[-1:]
  raise InputError(
    f"{path} has no header with a column 'name', or no rows below it. A table of features has the "
    "column 'name', optionally 'image' and 'split', and one column for each feature. A table of "
    "tags or boxes has 'image' and 'name', and perhaps 'x', 'y', 'width' and 'height'."
  )


def _load_table(path: Path) -> FeatureSet:
  titles, rows = _split_off_header(path)
  if {"xmin", "ymin"} <= set(titles) or "similar" in titles:
    raise InputError(
      f"{path} is a table of {'similar names' if 'similar' in titles else 'boxes'}, not of "
      "features. Give --data features, or annotations; boxes need a column 'image'."
    )
  for row in rows:
    if "".join(row.cells[len(titles) :]).strip():
      raise InputError(
        f"{path}, row {row.number}: more cells than the header has. Check its commas."
      )
  rows = [row._replace(cells=(*row.cells, *[""] * (len(titles) - len(row.cells)))) for row in rows]
  text = {
    key: titles.index(next(title for title in choices if title in titles))
    for key, choices in TITLES.items()
    if set(choices) & set(titles)
  }
  box = [titles.index(title) for title in _BOX] if set(_BOX) <= set(titles) else []
  columns = _feature_columns(path, titles, rows, has_box=bool(box))
  arrays = {key: np.array([row.cells[i].strip() for row in rows]) for key, i in text.items()}
  arrays["features"] = _numbers(path, titles, rows, columns)
  if box:
    arrays["boxes"] = _numbers(path, titles, rows, box)
  built = _build(path, arrays, [row.number for row in rows])
  return dataclasses.replace(built, columns=tuple(titles[column] for column in columns))


def _feature_columns(
  path: Path, titles: list[str], rows: list[sheets.Row], has_box: bool
) -> list[int]:
  # A second column of names, such as a numeric `label`, must not become a feature.
  taken = {*itertools.chain(*TITLES.values()), *((*_BOX, "area") if has_box else ())}
  columns = []
  for column, title in enumerate(titles):
    if title in taken or _NOT_FEATURES.fullmatch(title):
      continue
    if any(sheets.NUMERIC.fullmatch(row.cells[column]) for row in rows):
      columns.append(column)
    else:
      log.warning(f"{path}: the column {title!r} holds no numbers, and is not used as a feature.")
  if not columns:
    raise InputError(f"{path} has no columns of features. Add one named column for each feature.")
  return columns


def _numbers(
  path: Path, titles: list[str], rows: list[sheets.Row], columns: list[int]
) -> np.ndarray:
  to_number = sheets.number_reader(row.cells[column] for row in rows for column in columns)
  values = np.empty((len(rows), len(columns)), np.float32)
  for position, row in enumerate(rows):
    numbers = []
    for column in columns:
      try:
        numbers.append(to_number(row.cells[column]))
      except InputError as error:
        raise InputError(
          f"{path}, row {row.number}, column {titles[column]!r}: {error}, or remove the column if "
          "it is not a feature."
        ) from None
    with np.errstate(over="ignore"):  # Infinite values are reported later.
      values[position] = numbers
  return values


def _build(
  path: Path, arrays: Mapping[str, np.ndarray], rows: Sequence[int] | None = None
) -> FeatureSet:
  """Returns the set in `features` [N, D], `names` and optional `images`, `split` and `boxes`.

  `rows` are the numbers by which messages name the rows; by default they count from 0.
  """
  for key in ("features", "names"):
    if key not in arrays:
      raise InputError(
        f"{path} has no array {key!r}; it has {', '.join(map(repr, arrays)) or 'none'}. Save "
        "'features' [N, D] and 'names' [N], and optionally 'images', 'split' and 'boxes'."
      )
  features = arrays["features"]
  if features.ndim != 2 or not features.size or features.dtype.kind not in "biuf":
    raise InputError(
      f"{path}: 'features' is {features.dtype} of shape {features.shape}. Save numbers of shape "
      "[N, D], one row a region."
    )
  rows = rows or range(len(features))
  _check_finite(path, features, rows)
  columns = {
    key: _strings(path, key, arrays[key], len(features))
    for key in ("names", "images", "split")
    if key in arrays
  }
  for key, column in columns.items():
    if len(empty := np.flatnonzero(np.char.strip(column) == "")):
      raise InputError(f"{path}, row {rows[empty[0]]}: the entry in {key!r} is empty. Fill it in.")
  is_test = _is_test(path, columns["split"], rows) if "split" in columns else None
  index = RegionIndex(
    columns["names"],
    columns["images"] if "images" in columns else np.char.add("row ", _digits(len(features))),
    np.zeros(len(features), bool) if is_test is None else is_test,
    _boxes(path, arrays["boxes"], len(features)) if "boxes" in arrays else None,
  )
  if "images" in columns:
    _warn_of_leaks(path, index)
  return FeatureSet("", features, index, has_split=is_test is not None)


def _gather(paths: list[Path], tree: files.Tree, read: Callable[[Path], FeatureSet]) -> FeatureSet:
  """Reads the only file, or joins files that are named as the subsets of one split."""
  if len(paths) == 1:
    return read(paths[0])
  named = [splits.of_file(path) or splits.of_folders(tree.folders(path)) for path in paths]
  if None in named or len(set(named)) < len(named):
    raise InputError(
      f"{tree.root} holds several feature files: {', '.join(map(tree.label, paths[:10]))}. "
      "Name one with --data."
    )
  held_out = splits.held_out(named)
  return join({path: (read(path), n in held_out) for path, n in zip(paths, named, strict=True)})


def join(parts: Mapping[Path, tuple[FeatureSet, bool]]) -> FeatureSet:
  """Returns the rows of several files, each given with whether it is for testing."""
  sets = [part for part, _ in parts.values()]
  if len({part.features.shape[1] for part in sets}) > 1:
    widths = ", ".join(f"{path} has {part.features.shape[1]}" for path, (part, _) in parts.items())
    raise InputError(f"The numbers of features differ: {widths}. Describe all in the same way.")
  images = [part.index.images for part in sets]
  if len(set().union(*images)) < sum(len(set(each)) for each in images):  # Each counts from 0.
    images = [np.char.add(f"{number}/", each) for number, each in enumerate(images, 1)]
  boxes = [part.index.boxes for part in sets if part.index.boxes is not None]
  index = RegionIndex(
    np.concatenate([part.index.names for part in sets]),
    np.concatenate(images),
    np.concatenate([np.full(len(part.features), test) for part, test in parts.values()]),
    np.concatenate(boxes) if len(boxes) == len(sets) else None,
  )
  features = np.concatenate([_in_order(part, sets[0].columns) for part in sets])
  return dataclasses.replace(sets[0], features=features, index=index, has_split=True)


def _in_order(part: FeatureSet, columns: tuple[str, ...]) -> np.ndarray:
  """Returns the features in the order of `columns`, if they have the same titles."""
  if part.columns != columns and sorted(part.columns) == sorted(set(columns)):
    return part.features[:, list(map(part.columns.index, columns))]
  return part.features


def _digits(count: int) -> np.ndarray:
  return np.arange(count).astype(f"U{len(str(count))}")


def _check_finite(path: Path, features: np.ndarray, rows: Sequence[int]) -> None:
  step = max(1, _BLOCK_VALUES // features.shape[1])
  for start in range(0, len(features), step):
    with np.errstate(over="ignore"):
      finite = np.isfinite(features[start : start + step].astype(np.float32, copy=False))
    if not finite.all():
      row, column = np.argwhere(~finite)[0]
      raise InputError(
        f"{path}, row {rows[start + row]}: feature {column} is {features[start + row, column]}. "
        "Features cannot be NaN, infinite or past the range of float32: mend or remove such rows."
      )


def _strings(path: Path, key: str, values: np.ndarray, count: int) -> np.ndarray:
  if values.shape not in ((count,), (count, 1)) or values.dtype.kind not in "USbiuf":
    raise InputError(
      f"{path}: 'features' has {count} rows, but {key!r} is {values.dtype} of shape "
      f"{values.shape}. Their lengths must be equal: give one entry for each row."
    )
  try:
    text = np.char.decode(values, "utf-8") if values.dtype.kind == "S" else values.astype(str)
  except UnicodeError as error:
    raise InputError(f"{path}: the encoding of {key!r} is not UTF-8. Save it as str.") from error
  return text.ravel()


def _is_test(path: Path, split: np.ndarray, rows: Sequence[int]) -> np.ndarray | None:
  """Returns which rows are for testing, or None if all are in one subset."""
  words, first, where = np.unique(split, return_index=True, return_inverse=True)
  named = [splits.of_folders([word.strip()]) for word in words.tolist()]
  if None in named:
    row = first[named.index(None)]
    raise InputError(
      f"{path}, row {rows[row]}: the split is {str(split[row])!r}. Write 'train', 'val' or 'test'."
    )
  held_out = splits.held_out(named)
  return np.array([name in held_out for name in named])[where] if held_out else None


def _boxes(path: Path, boxes: np.ndarray, count: int) -> np.ndarray:
  if boxes.shape != (count, 4) or boxes.dtype.kind not in "iuf" or not (abs(boxes) < 2**31).all():
    raise InputError(
      f"{path}: 'boxes' is {boxes.dtype} of shape {boxes.shape}. Give x, y, width and height as "
      f"finite numbers for each of the {count} rows."
    )
  return np.rint(boxes).astype(int)


def _warn_of_leaks(path: Path, index: RegionIndex) -> None:
  if both := set(index.images[index.is_test].tolist()) & set(index.images[~index.is_test].tolist()):
    log.warning(
      f"{path}: {len(both)} images, such as {min(both)!r}, have both training and test regions, "
      "which flatters the results. Split by image."
    )
