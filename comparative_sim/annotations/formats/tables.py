"""Tables with a row for each box, such as Open Images', or for each image and its tags."""

import contextlib
import itertools
import json
import re
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path

from comparative_sim.annotations import own_exports, shapes, sheets, splits
from comparative_sim.annotations.formats import base, columns, features, folders
from comparative_sim.annotations.formats.base import ImageEntry, Instance, ReadState
from comparative_sim.annotations.formats.columns import Layout
from comparative_sim.annotations.sheets import Row
from comparative_sim.errors import InputError
from comparative_sim.names import fold
from comparative_sim.photos import files
from comparative_sim.progress import log

_MOST_NOTES = 8  # More columns of numbers than this are features, and not dates, counts or places.
_NO_FEATURE = re.compile(r"id|index|unnamed\d+|area")
_NO_VALUE = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL")  # R's, Excel's and pandas'.
_ZERO = re.compile(r"0+([.,]0*)?(e[-+]?\d+)?|none", re.IGNORECASE)
_FRACTION = re.compile(r"-?(0|1|[01]?[.,]\d*|[\d.,]+[eE]-\d+)")
_DESCRIPTIONS = re.compile(r".*class-descriptions.*\.csv|classes\.csv")

_Tables = dict[Path, tuple[Layout, list[Row]]]
_seen = weakref.WeakKeyDictionary[files.Tree, _Tables]()  # A workbook is slow to open.


def claim_boxes(tree: files.Tree) -> list[Path]:
  return [path for path, (layout, _) in _tables(tree).items() if layout.box]


def claim_tags(tree: files.Tree) -> list[Path]:
  return [path for path, (layout, _) in _tables(tree).items() if not layout.box]


def gives_way(paths: list[Path], tree: files.Tree) -> bool:
  """Tells whether the tables hold features, or only numbers or the names of class folders."""
  layout, rows = _tables(tree)[paths[0]]
  if _is_ours(layout) and not tree.pictures:
    return False
  if tree.pictures:
    classes = set(map(fold, folders.classes(tree)))
    tags = {fold(row.cell(column)) for row in rows for column in layout.names} - {""}
    return len(classes) > 1 and (all(map(str.isdecimal, tags)) or bool(classes & tags))
  numeric = sum(
    bool(sheets.NUMERIC.fullmatch(rows[0].cell(column)))
    for column in layout.unused
    if not _NO_FEATURE.fullmatch(layout.titles[column])
  )
  if not numeric or {*features.TITLES["names"]}.isdisjoint(layout.titles):
    return False
  if numeric > _MOST_NOTES:
    return True
  return layout.box_form != "corners" and not _is_near(layout.cell(rows[0], "image"), paths[0])


def read(paths: list[Path], state: ReadState) -> Iterator[ImageEntry]:
  for path in paths:
    if not (found := columns.find(path, whole=True, is_meant=state.tree.is_file)):
      raise InputError(f'{path} changes its form or encoding part way. Save it as "CSV UTF-8".')
    _check_unused(path, found[0])
    yield from _entries(path, *found, state)


def _tables(tree: files.Tree) -> _Tables:
  """Returns the layout and the first rows of each table that annotates images."""
  if tree in _seen:
    return _seen[tree]
  tables = _seen[tree] = {}
  stems = {path.stem for path in tree.pictures}
  for path in tree.ending(".csv", ".tsv", ".xlsx", *[".txt"] * tree.is_file):
    try:
      if not (found := columns.find(path, whole=False, is_meant=tree.is_file)):
        continue
    except InputError:  # It is then counted among the files that were not read.
      continue
    layout, rows = found
    cells = [layout.cell(row, "image") for row in rows]
    is_vague = layout.titles[layout.columns["image"]] in ("id", "name", "frame")
    is_result = "rank" in layout.titles or "submission" in path.name
    if is_vague and not any(cell in stems or columns.is_picture(cell) for cell in cells):
      continue
    if tree.is_file or not is_result:
      tables[path] = found
  return tables


def _check_unused(path: Path, layout: Layout) -> None:
  if odd := layout.parts_of_a_box:
    raise InputError(
      f"{path} has the column {layout.header.cell(odd[0])!r}, but no whole box. Give four columns: "
      "x, y, width and height, or xmin, ymin, xmax and ymax. If it is not of a box, rename it."
    )
  if unused := [repr(layout.header.cell(column)) for column in layout.unused]:
    log.info(f"{path}: ignoring the columns {', '.join(unused[:8])}{', ..' * bool(unused[8:])}.")


def _entries(path: Path, layout: Layout, rows: list[Row], state: ReadState) -> Iterator[ImageEntry]:
  shape_of = _box_reader(layout, rows)
  meanings = _descriptions(path, "".join(map(rows[0].cell, layout.names[:1])), state)
  subset = splits.of_file(path) or splits.of_folders(state.tree.folders(path))
  width = max(column for column, title in enumerate(layout.titles, 1) if title)
  entries: dict[tuple[str, int | None], ImageEntry] = {}
  is_ours = _is_ours(layout)
  absent = guessed = 0
  for row in rows:
    with state.guard(path, place := f"row {row.number}"):
      if "".join(row.cells[width:]).strip():
        raise InputError("it has more cells than the header. Check its commas")
      if not (image := layout.cell(row, "image")):
        raise InputError("it names no image")
      if (folder := layout.cell(row, "folder")) and not re.search(r"[/\\]", image):
        image = f"{folder}/{image}"
      if is_ours and fold(row.cell(layout.titles.index("source"))) == "model":
        guessed += 1
        continue
      parts, is_present = shape_of(row), _is_present(layout, row)
      listed = _own_names(layout, row) if is_ours else _names(layout, row)
      key = image, base.frame(image, layout.cell(row, "frame"))
      if key not in entries:
        size = base.size(layout.cell(row, "width"), layout.cell(row, "height"))
        own = _subset(layout.cell(row, "split")) or subset
        entries[key] = ImageEntry(path, [image], size, subset=own, shared_file=True, frame=key[1])
      if not is_present:
        absent += 1
        continue
      listed = listed or ([] if parts is None else [""])
      entries[key].annotations += [Instance(meanings.get(n, n), parts, place) for n in listed]
  state.omit_many(path, absent, "row", "it does not say that the thing is present")
  state.omit_many(path, guessed, "row", own_exports.GUESS)
  if guessed and not entries and state.tree.is_file:
    raise InputError(
      f"{path} holds only the model's predictions, which nobody has confirmed. Answer some in "
      "`review` and write it again, or set `source` to mark in the rows that you have checked."
    )
  yield from entries.values()


def _is_ours(layout: Layout) -> bool:
  return "source" in layout.titles and not {"probability", "decision"}.isdisjoint(layout.titles)


def _is_present(layout: Layout, row: Row) -> bool:
  """A table may also list what was looked for and not found, as Open Images' and our own do."""
  amounts = [layout.cell(row, "confidence"), *map(row.cell, layout.counts)]
  said = {columns.presence(cell): cell for cell in map(row.cell, layout.presences)}
  if None in said:
    raise InputError(f"{said[None]!r:.40} stands where yes or no should")
  return False not in said and not any(map(_ZERO.fullmatch, amounts))


def _own_names(layout: Layout, row: Row) -> list[str]:
  """In the tables that we write, a cell is one name, or says that there is none to give."""
  return [name for name in map(row.cell, layout.names) if name and name not in own_exports.NO_NAME]


def _names(layout: Layout, row: Row) -> list[str]:
  found = []
  for column in layout.ticks:
    if (is_ticked := columns.tick(row.cell(column))) is None:
      raise InputError(f"{row.cell(column)!r:.40} stands where 0 or 1 should")
    found += [layout.header.cell(column)] * is_ticked
  for column in layout.names:
    is_plural = layout.titles[column] in ("names", "labels", "tags", "keywords")
    found += [row.cell(column)] if layout.box else _tags(row.cell(column), is_plural)
  return [name.strip() for name in found if name.strip() not in (*_NO_VALUE, "-")]


def _tags(cell: str, is_plural: bool) -> list[str]:
  if re.match(r'\[?\{"', cell):
    with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
      return list(map(str, json.loads(cell)["choices"]))  # Label Studio's.
    raise InputError("its name is a piece of JSON. From Label Studio, export COCO or YOLO instead")
  if re.fullmatch(r"\[.*\]", cell):  # A list, as pandas saves it.
    return [tag.strip(" '\"") for tag in cell[1:-1].split(",")]
  return re.split(r"[;|\n,]" if is_plural else r"[;|\n]", cell)


def _box_reader(layout: Layout, rows: list[Row]) -> Callable[[Row], base.Parts]:
  """Returns what reads a row's box. All of a table's are in pixels, or all in fractions."""
  cells = {row.cell(column) for row in rows for column in layout.box}.difference(_NO_VALUE)
  to_number = sheets.number_reader(cells)
  is_relative = sum(bool(_FRACTION.fullmatch(cell)) for cell in cells) > len(cells) / 2

  def shape_of(row: Row) -> base.Parts:
    if all(row.cell(column) in _NO_VALUE for column in layout.box):
      return None
    x, y, *rest = values = [base.number(to_number(row.cell(column))) for column in layout.box]
    if layout.box_form == "centre":
      values = [x - rest[0] / 2, y - rest[1] / 2, *rest]
    if layout.box_form != "corners":
      values = base.corners(values)
    return shapes.relative(values) if is_relative else [shapes.rectangle(values)]

  return shape_of


def _subset(cell: str) -> str | None:
  if (subset := splits.of_folders([fold(cell).rstrip(".")])) or not cell:
    return subset
  raise InputError(f"its split is {cell!r:.40}. Write 'train', 'val' or 'test'")


def _descriptions(path: Path, label: str, state: ReadState) -> dict[str, str]:
  """Returns the names that Open Images' codes stand for, if the first label is such a code."""
  if not re.match(r"/[mg]/", label):
    return {}
  near = [*path.parent.glob("*"), *path.parent.parent.glob("metadata/*")]
  lists = [each for each in sorted(near) if _DESCRIPTIONS.fullmatch(each.name)]
  if not lists:
    log.warning(f"{path} has codes such as {label}. Put class-descriptions.csv beside it.")
  state.used.update(lists)
  return {row.cell(0): row.cell(1) for each in lists for row in sheets.read_rows(each)}


def _is_near(image: str, table: Path) -> bool:
  """Tells whether a picture is at its stated path, or beside the table, or one folder below."""
  stated, folder = Path(image.replace("\\", "/").lstrip("/")), table.parent
  if files.first_existing([folder / stated, folder / "images" / stated]):
    return True
  stem = files.UPLOAD_PREFIX.sub("", fold(files.stem(stated.name)))
  near = itertools.chain(folder.glob("*"), folder.glob("*/*"))
  return any(columns.is_picture(path.name) and fold(path.stem) == stem for path in near)
