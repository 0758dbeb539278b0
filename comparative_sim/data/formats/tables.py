"""Tables with a row for each box, such as Open Images', or for each image and its tags."""

import itertools
import re
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from comparative_sim.data import files, images, shapes, sheets, splits
from comparative_sim.data.formats import base, folders
from comparative_sim.data.formats.base import Entry, Instance, ReadState
from comparative_sim.data.sheets import Row
from comparative_sim.errors import InputError
from comparative_sim.names import fold
from comparative_sim.progress import log

# A column's possible titles, the likeliest first. Case, spaces and punctuation play no part.
_TITLES = {
  "image": "filepath filepaths imagepath path image images filename file imagename imagefile "
  "imgname img photo picture imageid imgid frame id name",
  "name": "name names classname categoryname commonname labelname species label labels class "
  "classes category tag tags keywords breed choice scientificname categoryid classid",
  "folder": "relativepath folder directory",
  "split": "split subset",
  "confidence": "confidence conf score",
  "width": "imagewidth imgwidth width",
  "height": "imageheight imgheight height",
}
_CORNERS = ("xmin ymin xmax ymax", "x1 y1 x2 y2", "left top right bottom", "xtl ytl xbr ybr")
_CENTRES = ("xcenter ycenter", "xcentre ycentre", "centerx centery", "cx cy")
_BOXES = (
  *_CORNERS,
  *("bboxx bboxy bboxwidth bboxheight", "bboxx bboxy bboxw bboxh"),
  *(
    f"{point} {sides}"
    for point in ("x y", "left top", "xmin ymin", *_CENTRES)
    for sides in ("w h", "width height")
  ),
)
_PART_OF_BOX = {*"x y left top xmin ymin xmax ymax x1 y1 bbox box bboxx cx xcenter".split()}  # noqa: SIM905
_MOST_NOTES = 8  # More columns of numbers than this are features, and not dates, counts or places.
_NO_FEATURE = re.compile(r"|id|index|unnamed\d+|area")
_TICKS = dict.fromkeys(["1", "1.0", "true", "yes", "y", "x"], True)
_TICKS |= dict.fromkeys(["0", "0.0", "false", "no", "n", ""], False)
_DESCRIPTIONS = re.compile(r".*class-descriptions.*\.csv|classes\.csv")


class _Layout(NamedTuple):
  """Which column holds what."""

  titles: list[str]
  columns: dict[str, int]  # By the keys of _TITLES.
  box: list[int]  # The four columns of a box, or none.
  ticks: dict[int, str]  # Where each name has a column of 0 and 1.

  def cell(self, row: Row, key: str) -> str:
    return row.cell(self.columns[key]) if key in self.columns else ""


_Tables = dict[Path, tuple[_Layout, list[Row]]]
_seen = weakref.WeakKeyDictionary[files.Tree, _Tables]()  # A workbook is slow to open.


def claim_boxes(tree: files.Tree) -> list[Path]:
  return [path for path, (layout, _) in _tables(tree).items() if layout.box]


def claim_tags(tree: files.Tree) -> list[Path]:
  return [path for path, (layout, _) in _tables(tree).items() if not layout.box]


def gives_way(paths: list[Path], tree: files.Tree) -> bool:
  """Tells whether the tables hold features, or only repeat what class folders say."""
  layout, rows = _tables(tree)[paths[0]]
  if tree.pictures:
    classes = set(map(fold, folders.classes(tree)))
    tags = [fold(name) for row in rows for name in _names(layout, row)]
    return len(classes) > 1 and (all(map(str.isdecimal, tags)) or not classes.isdisjoint(tags))
  taken = {*layout.columns.values(), *layout.box, *layout.ticks}
  numeric = sum(
    bool(sheets.NUMERIC.fullmatch(rows[0].cell(column)))
    for column, title in enumerate(layout.titles)
    if column not in taken and not _NO_FEATURE.fullmatch(title)
  )
  if not numeric or _box_titles(layout).startswith(_CORNERS):
    return False
  return numeric > _MOST_NOTES or not _is_near(layout.cell(rows[0], "image"), paths[0].parent)


def read(paths: list[Path], state: ReadState) -> Iterator[Entry]:
  for path in paths:
    if not (found := _find_layout(path, whole=True)):
      raise InputError(f'{path} changes its form or encoding part way. Save it as "CSV UTF-8".')
    yield from _entries(path, *found, state)


def _tables(tree: files.Tree) -> _Tables:
  """Returns the layout and the first rows of each table that annotates images."""
  if tree in _seen:
    return _seen[tree]
  tables = _seen[tree] = {}
  stems = {path.stem for path in tree.pictures}
  for path in tree.ending(".csv", ".tsv", ".xlsx", *[".txt"] * tree.is_file):
    try:
      if not (found := _find_layout(path, whole=False)):
        continue
    except InputError:  # It is then counted among the files that were not read.
      continue
    layout, rows = found
    cells = [layout.cell(row, "image") for row in rows]
    is_vague = layout.titles[layout.columns["image"]] in ("id", "name", "frame")
    is_result = "rank" in layout.titles or "submission" in path.name
    if is_vague and not any(cell in stems or _is_picture(cell) for cell in cells):
      continue
    if tree.is_file or not is_result:
      tables[path] = found
  return tables


def _find_layout(path: Path, whole: bool) -> tuple[_Layout, list[Row]] | None:
  """Returns the layout and the rows below the header; only the first ones unless `whole`."""
  for rows in sheets.readings(path, whole):
    head = list(sheets.head(rows))
    for position, header in enumerate(head):
      titles = [re.sub(r"[\W_]", "", title) for title in sheets.titles(header)]
      below = head[position + 1 :]
      if position == 0 and (usual := _usual_titles(header)):
        titles, below = usual, head
      if below and (layout := _layout(titles, header, below)):
        body = itertools.chain(below, rows if whole else ())
        return layout, [row for row in body if below is head or row.cells != header.cells] or below
  return None


def _usual_titles(first: Row) -> list[str]:
  """Returns the titles of a table that has no header: RetinaNet's, or an image and its tag."""
  width = max(column for column, cell in enumerate(first.cells, 1) if cell.strip())
  if not _is_picture(first.cell(0)):
    return []
  if width == 6 and all(sheets.NUMERIC.fullmatch(first.cell(i)) for i in range(1, 5)):
    return ["image", "x1", "y1", "x2", "y2", "name"]
  return ["image", "name"] if width == 2 else []


def _layout(titles: list[str], header: Row, rows: list[Row]) -> _Layout | None:
  box = next((each.split() for each in _BOXES if set(each.split()) <= set(titles)), [])
  columns: dict[str, int] = {}
  for key, choices in _TITLES.items():
    free = [titles.index(t) for t in choices.split() if t in titles and t not in box]
    free = [column for column in free if column not in columns.values()]
    if key == "image":  # Such as "file" beside "path", which then holds the folder.
      free.sort(key=lambda column: not _is_picture(rows[0].cell(column)))
    columns |= {key: free[0]} if free else {}
  if "image" not in columns:
    return None
  ticks = {}
  if "name" not in columns:
    others = [i for i, title in enumerate(titles) if title and i not in columns.values()]
    is_ticked = [all(row.cell(i).lower() in _TICKS for row in rows) for i in others]
    if box or not others or not all(is_ticked):
      return None
    ticks = {column: header.cell(column) for column in others}
  return _Layout(titles, columns, list(map(titles.index, box)), ticks)


def _entries(path: Path, layout: _Layout, rows: list[Row], state: ReadState) -> Iterator[Entry]:
  if not layout.box and (odd := sorted(_PART_OF_BOX.intersection(layout.titles))):
    raise InputError(
      f"{path} has the column {odd[0]!r}, but no whole box. Give four columns: x, y, width and "
      "height, or xmin, ymin, xmax and ymax."
    )
  shape_of = _box_reader(layout, rows)
  meanings = _descriptions(path, layout.cell(rows[0], "name"), state)
  subset = splits.of_file(path) or splits.of_folders(state.tree.folders(path))
  width = max(column for column, title in enumerate(layout.titles, 1) if title)
  entries: dict[str, Entry] = {}
  absent = 0
  for row in rows:
    with state.guard(path, place := f"row {row.number}"):
      if "".join(row.cells[width:]).strip():
        raise InputError("it has more cells than the header. Check its commas")
      if not (image := layout.cell(row, "image")):
        raise InputError("it names no image")
      if (folder := layout.cell(row, "folder")) and not re.search(r"[/\\]", image):
        image = f"{folder}/{image}"
      if image not in entries:
        size = base.size(layout.cell(row, "width"), layout.cell(row, "height"))
        own = _subset(layout.cell(row, "split")) or subset
        entries[image] = Entry(path, [image], size, subset=own, shared_file=True)
      if re.fullmatch(r"0([.,]0*)?", layout.cell(row, "confidence")):
        absent += 1  # Open Images lists what was looked for and not found.
        continue
      parts = shape_of(row)
      listed = _names(layout, row) or ([] if parts is None else [""])
      entries[image].annotations += [Instance(meanings.get(n, n), parts, place) for n in listed]
  state.omit_many(path, absent, "row", "its confidence is 0, which means that it is absent")
  yield from entries.values()


def _names(layout: _Layout, row: Row) -> list[str]:
  if layout.ticks:
    if odd := [row.cell(i) for i in layout.ticks if row.cell(i).lower() not in _TICKS]:
      raise InputError(f"{odd[0]!r:.40} stands where 0 or 1 should")
    return [name for column, name in layout.ticks.items() if _TICKS[row.cell(column).lower()]]
  cell = layout.cell(row, "name")
  if layout.box:
    return [cell] if cell else []
  if re.fullmatch(r"\[.*\]", cell):  # A list, as pandas saves it.
    return [tag.strip(" '\"") for tag in cell[1:-1].split(",") if tag.strip()]
  is_plural = layout.titles[layout.columns["name"]] in ("names", "labels", "tags", "keywords")
  return [t.strip() for t in re.split(r"[;|\n,]" if is_plural else r"[;|\n]", cell) if t.strip()]


def _box_reader(layout: _Layout, rows: list[Row]) -> Callable[[Row], base.Parts]:
  """Returns what reads a row's box. All of a table's are in pixels, or all in fractions."""
  cells = {row.cell(column) for row in rows for column in layout.box}
  to_number = sheets.number_reader(cells)
  small = [re.fullmatch(r"-?(0|1|[01]?[.,]\d*|[\d.,]+[eE]-\d+)", cell) for cell in cells]
  is_relative = sum(map(bool, small)) > len(cells) / 2 and any(re.search("[.,]", c) for c in cells)
  titles = _box_titles(layout)

  def shape_of(row: Row) -> base.Parts:
    if not any(row.cell(column) for column in layout.box):
      return None
    x, y, *rest = values = [base.number(to_number(row.cell(column))) for column in layout.box]
    if titles.startswith(_CENTRES):
      values = [x - rest[0] / 2, y - rest[1] / 2, *rest]
    if not titles.startswith(_CORNERS):
      values = base.corners(values)
    return shapes.relative(values) if is_relative else [shapes.rectangle(values)]

  return shape_of


def _box_titles(layout: _Layout) -> str:
  return " ".join(layout.titles[column] for column in layout.box)


def _subset(cell: str) -> str | None:
  if (subset := splits.of_folders([cell])) or not cell:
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


def _is_near(image: str, folder: Path) -> bool:
  """Tells whether a picture is at its stated path, or in the folder or one just below."""
  stated = Path(image.replace("\\", "/").lstrip("/"))
  stem = fold(files.stem(stated.name))
  near = itertools.chain(folder.glob("*"), folder.glob("*/*"))
  is_there = files.first_existing([folder / stated, folder / "images" / stated]) is not None
  return is_there or any(_is_picture(path.name) and fold(path.stem) == stem for path in near)


def _is_picture(cell: str) -> bool:
  return cell.lower().endswith(images.SUFFIXES)
