"""The look that all figures share, and the files that they become."""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from comparative_sim.evaluation.evaluation import Scorer
from comparative_sim.reports import lineup, rendering

INK = "#20242a"
GREY = "#9aa0a6"
BLUE = "#1f5f9e"
_COLOURS = {"comparative": BLUE, "baseline1": GREY, "baseline2": "#e08a2e"}
_CONTROL_COLOUR = "#6b9e8f"
_MAX_LABEL = 28

_STYLE = {
  "figure.figsize": (3.9, 2.8),  # Near a paper's column, and legible on a phone.
  "figure.subplot.left": 0.15,
  "figure.subplot.right": 0.97,
  "figure.subplot.bottom": 0.19,
  "figure.subplot.top": 0.89,
  "font.size": 8,
  "text.color": INK,
  "text.parse_math": False,  # A name with dollar signs is not a formula.
  "axes.edgecolor": GREY,
  "axes.labelcolor": INK,
  "axes.spines.top": False,
  "axes.spines.right": False,
  "axes.axisbelow": True,
  "grid.color": "#ebe9e4",
  "xtick.color": GREY,
  "xtick.labelcolor": INK,
  "ytick.color": GREY,
  "ytick.labelcolor": INK,
  "legend.frameon": False,
  "legend.fontsize": 7.5,
  "legend.handlelength": 1.2,
  "legend.handletextpad": 0.4,
  "legend.columnspacing": 1.2,
  "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
  "svg.fonttype": "none",  # The browser has letters that Matplotlib's font lacks.
  "svg.hashsalt": "comparative-sim",
}


class Plate(NamedTuple):
  """A figure, the stem of its files, and its caption."""

  name: str
  figure: Figure
  caption: str
  photographic: bool = False


@contextlib.contextmanager
def styled() -> Iterator[None]:
  """Applies the style, whatever the user's own Matplotlib settings. Draw and save inside it."""
  with style.context(["default", _STYLE]), warnings.catch_warnings():
    warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
    yield


def chart(x_label: str, y_label: str) -> tuple[Figure, Axes]:
  figure = Figure()
  return figure, figure.add_subplot(xlabel=x_label, ylabel=y_label)


def legend(axes: Axes) -> None:
  axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, borderaxespad=0.3)


def colour(scorer: Scorer) -> str:
  return _COLOURS.get(lineup.key(scorer), _CONTROL_COLOUR)


def short(text: str) -> str:
  """Returns a user's text as a label: printable, and not too long."""
  text = "".join(letter if letter.isprintable() else " " for letter in text)
  return text if len(text) <= _MAX_LABEL else text[: _MAX_LABEL - 1] + "…"


def save(folder: Path, plate: Plate) -> str:
  """Writes a chart as PDF and SVG, or a photograph as JPEG. Returns a data URI for the page."""
  stem = folder / plate.name
  if plate.photographic:
    plate.figure.savefig(stem.with_suffix(".jpg"), dpi=200, pil_kwargs={"quality": 85})
    return rendering.data_uri(stem.with_suffix(".jpg").read_bytes())
  plate.figure.savefig(stem.with_suffix(".pdf"), metadata={"CreationDate": None})
  plate.figure.savefig(stem.with_suffix(".svg"), metadata={"Date": None})
  return rendering.data_uri(stem.with_suffix(".svg").read_bytes(), "svg+xml")
