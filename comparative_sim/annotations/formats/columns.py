"""Which column of a table holds the image, the name and the box, as tools and people title them."""

import itertools
import re
from pathlib import Path
from typing import NamedTuple

from comparative_sim.annotations import sheets
from comparative_sim.annotations.sheets import Row
from comparative_sim.photos import images

# A column's possible titles, the likeliest first. Case, spaces and punctuation play no part.
_TITLES = {
  "image": "filepath filepaths imagepath path image images filename file imagename imagefile "
  "imgname img photo picture imageid imgid frame id name",
  "name": "name names classname categoryname commonname labelname species label labels class "
  "classes category tag tags keywords breed choice scientificname categoryid classid",
  "folder": "relativepath folder directory",
  "frame": "frame framenumber",
  "split": "split subset",
  "confidence": "confidence conf score",
  "width": "imagewidth imgwidth filewidth width",
  "height": "imageheight imgheight fileheight height",
}
# Such a column says how many of the named thing there are, or whether there is any.
_COUNT = re.compile(
  r"(individual|animal|object)?counts?|n|quantity|abundance|individuals"
  r"|(n|num|number|no)(of)?(individuals|animals|objects)"
)
_PRESENCE = re.compile(r"(is)?present|presence")
_MAYBE_PRESENCE = re.compile(r"detected|found|seen|decision|verdict")  # If its cells say so.
_PRESENT = re.compile(r"present|right|t|\d+")
_NOT_PRESENT = re.compile(r"absent|wrong|similar|f|none|unsure|maybe|unknown")
_NUMBERED_NAME = re.compile(r"(tag|label|class|species|keyword|category)\d+")
_YES = re.compile(r"1([.,]0*)?(e\+0+)?|true|yes|y|x", re.IGNORECASE)
_NO = re.compile(r"(0|-1)([.,]0*)?(e\+0+)?|false|no|n|", re.IGNORECASE)
_DERIVED = re.compile("mask|seg|thumb|depth")  # Such pictures are not the photographs.

# The spellings of each coordinate, once an affix such as "bbox" or "px" is taken off.
_AFFIX = re.compile(
  r"^(b?box|bb|bndbox|boundingbox|rect)(?!ox|es)|(?<=.)(px|pixels?|norm(ali[sz]ed)?)$"
)
_X_SPELLINGS = {
  "xmin": "minx left xtl tlx topleftx",
  "xmax": "maxx right xbr brx bottomrightx",
  "cx": "xc xcenter xcentre centerx centrex",
  "w": "bw",
}
_Y_SPELLINGS = {
  "ymin": "miny top ytl tly toplefty",
  "ymax": "maxy bottom ybr bry bottomrighty",
  "cy": "yc ycenter ycentre centery centrey",
  "h": "bh",
}
_COORDINATES = {
  spelling: coordinate
  for coordinate, spellings in (_X_SPELLINGS | _Y_SPELLINGS).items()
  for spelling in spellings.split()
} | {"bboxwidth": "w", "bboxheight": "h", "boxwidth": "w", "boxheight": "h"}
# Each way to state a box, by its four columns.
_BOXES = {
  **dict.fromkeys(["xmin ymin xmax ymax", "x1 y1 x2 y2", "x0 y0 x1 y1"], "corners"),
  **{
    f"{point} {sides}": "centre" if point == "cx cy" else "corner"
    for point in ("x y", "xmin ymin", "cx cy")
    for sides in ("w h", "width height")
  },
}
_PART_OF_BOX = re.compile(r"[xy](min|max|\d)?|c[xy]|(b|bounding)?box(es)?")


class Layout(NamedTuple):
  """The columns of one table, by their numbers."""

  header: Row
  titles: list[str]  # In lower case, without punctuation.
  columns: dict[str, int]  # By the keys of _TITLES, but for "name".
  names: list[int]  # Those whose cells are names.
  ticks: list[int]  # Those that are titled with a name, and hold 0 or 1.
  box: list[int]  # Four, or none.
  box_form: str  # "corners", or the "corner" or "centre" that the sides follow.
  counts: list[int]  # Those that say how many there are.
  presences: list[int]  # Those that say yes or no of the row's name.

  def cell(self, row: Row, key: str) -> str:
    return row.cell(self.columns[key]) if key in self.columns else ""

  @property
  def unused(self) -> list[int]:
    taken = {*self.columns.values(), *self.names, *self.ticks, *self.box}
    taken |= {*self.counts, *self.presences}
    return [column for column, title in enumerate(self.titles) if title and column not in taken]

  @property
  def parts_of_a_box(self) -> list[int]:
    """The columns that are titled like coordinates, although there is no whole box."""
    loose = () if self.box else self.unused
    return [column for column in loose if _PART_OF_BOX.fullmatch(_coordinate(self.titles[column]))]


def find(path: Path, whole: bool, is_meant: bool) -> tuple[Layout, list[Row]] | None:
  """Returns the layout and the rows below the header; only the first ones unless `whole`.

  If the user has named this file, it `is_meant`: its only column of text holds the names,
  whatever its title. Otherwise that could be a caption, or the photographer.
  """
  for rows in sheets.readings(path, whole):
    head = list(sheets.head(rows))
    for position, header in enumerate(head):
      below = head[position + 1 :]
      if any(map(is_picture, header.cells)):
        header, below = Row(0, _implied_titles(header) if position == 0 else ()), head
      if below and (layout := _layout(header, below, is_meant)):
        body = itertools.chain(below, rows if whole else ())
        kept = [row for row in body if row.cells != header.cells] or below
        return layout._replace(presences=_presences(layout, kept)), kept
  return None


def is_picture(cell: str) -> bool:
  return cell.strip().lower().endswith(images.SUFFIXES)


def tick(cell: str) -> bool | None:
  """Returns whether the cell says yes or no; None if it says neither."""
  return True if _YES.fullmatch(cell) else False if _NO.fullmatch(cell) else None


def presence(cell: str) -> bool | None:
  """As `tick`, for whether a thing is surely there. Where only yeses are filled in, a gap is no."""
  word = cell.lower().rstrip(".")
  if sheets.is_blank(word) or _NOT_PRESENT.fullmatch(word):
    return False
  return True if tick(word) is None and _PRESENT.fullmatch(word) else tick(word)


def _presences(layout: Layout, rows: list[Row]) -> list[int]:
  def says(column: int) -> bool:
    title, cells = layout.titles[column], (row.cell(column) for row in rows)
    filled = (cell for cell in cells if not sheets.is_blank(cell))
    if _MAYBE_PRESENCE.fullmatch(title):
      return any(presence(cell) is not None for cell in filled)
    return bool(_PRESENCE.fullmatch(title)) and any(filled)

  return list(filter(says, layout.unused)) if layout.names else []


def _is_ticked(column: int, rows: list[Row]) -> bool:
  """Tells whether a column is of yes and no. A few other cells are slips, which get a message."""
  filled = [tick(cell) for row in rows if (cell := row.cell(column))]
  return 2 * filled.count(None) <= len(filled)


def _implied_titles(first: Row) -> tuple[str, ...]:
  """Returns the titles of a table that has no header, by the kinds of its first cells."""
  cells = filter(str.strip, first.cells)
  kinds = "".join(
    "p" if is_picture(c) else "n" if sheets.NUMERIC.fullmatch(c) else "t" for c in cells
  )
  for pattern, titles in {
    "p.": "image name",
    "pnnnn.": "image x1 y1 x2 y2 name",  # RetinaNet
    ".nnnnpnn": "name x y w h image width height",  # makesense.ai
  }.items():
    if re.fullmatch(pattern, kinds):
      return tuple(titles.split())
  return ()


def _layout(header: Row, rows: list[Row], is_meant: bool) -> Layout | None:
  titles = [re.sub(r"[\W_]", "", title) for title in sheets.titles(header)]
  coordinates = list(map(_coordinate, titles))
  stated = next((each for each in _BOXES if set(each.split()) <= set(coordinates)), "")
  box = list(map(coordinates.index, stated.split()))
  free = [column for column, title in enumerate(titles) if title and column not in box]
  pictures = [c for c in free if is_picture(rows[0].cell(c)) and not _DERIVED.search(titles[c])]
  columns = {}
  for key, choices in _TITLES.items():
    found = [column for title in choices.split() for column in free if titles[column] == title]
    if key == "image":  # Its cells tell more than its title: "path" may hold just the folder.
      found = [column for column in found if column in pictures] + pictures + found
    if found:
      columns[key] = found[0]
      free.remove(found[0])
  if "image" not in columns:
    return None

  names, ticks = [columns.pop("name")] if "name" in columns else [], []
  if not box and (not names or titles[names[0]] in ("tag", "label", "species")):
    names += [column for column in free if _NUMBERED_NAME.fullmatch(titles[column])]
  ticked = [] if names or box else [column for column in free if _is_ticked(column, rows)]
  if 2 * len(ticked) > len(free):
    ticks = ticked
  elif not names and is_meant and pictures and len(free) == 1:
    names = [] if any(sheets.NUMERIC.match(row.cell(free[0])) for row in rows) else free
  if not names and not ticks:
    return None
  counts = [column for column in free if names and _COUNT.fullmatch(titles[column])]
  return Layout(header, titles, columns, names, ticks, box, _BOXES.get(stated, ""), counts, [])


def _coordinate(title: str) -> str:
  bare = _AFFIX.sub("", title) or title
  return _COORDINATES.get(title) or _COORDINATES.get(bare, bare)
