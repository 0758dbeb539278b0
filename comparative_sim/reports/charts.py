"""Charts of the measurements, and the look that all figures share.

Captions give the number of the paper's figure, and say how many categories a chart rests on.
"""

import contextlib
import textwrap
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from comparative_sim.evaluation.evaluation import FINAL, MAIN, Evaluation, Group, Metric, ScoreKey
from comparative_sim.evaluation.metrics import Estimate
from comparative_sim.reports import comparison, rendering, tables
from comparative_sim.reports.comparison import MIN_REGIONS, THRESHOLDS, RunInfo, Subsets

INK = "#20242a"
GREY = "#9aa0a6"
BLUE = "#1f5f9e"
_COLOURS = {"comparative": BLUE, "baseline1": GREY, "baseline2": "#e08a2e"}
_CONTROL_COLOUR = "#6b9e8f"
_MAX_SUBSETS = 7  # More do not fit along an axis.
_AXES: dict[Metric, str] = {
  "auc": "Balanced AUC",
  "ap": "Average precision (AP)",
  "matching": "Matching accuracy",
}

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


class Captioned(NamedTuple):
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


def colour(scorer: ScoreKey) -> str:
  return _COLOURS.get(comparison.key(scorer), _CONTROL_COLOUR)


def wrapped(text: str, width: int) -> str:
  """Returns a user's text as a label: printable, and whole, on as many lines as it takes."""
  return textwrap.fill("".join(letter if letter.isprintable() else " " for letter in text), width)


def save(folder: Path, drawn: Captioned) -> str:
  """Writes a chart as PDF and SVG, or a photograph as JPEG. Returns a data URI for the page."""
  stem = folder / drawn.name
  if drawn.photographic:
    drawn.figure.savefig(stem.with_suffix(".jpg"), dpi=200, pil_kwargs={"quality": 85})
    return rendering.data_uri(stem.with_suffix(".jpg").read_bytes())
  drawn.figure.savefig(stem.with_suffix(".pdf"), metadata={"CreationDate": None})
  drawn.figure.savefig(stem.with_suffix(".svg"), metadata={"Date": None})
  return rendering.data_uri(stem.with_suffix(".svg").read_bytes(), "svg+xml")


def accuracy(evaluation: Evaluation, run: RunInfo) -> Iterator[Captioned]:
  """Yields the charts of AUC and AP that the data allows."""
  if not evaluation.mean("auc").count:
    return
  yield _means(evaluation, "auc", "Mean AUC and its standard error (Fig. 2)")
  yield _means(evaluation, "ap", "Mean AP and its standard error")
  yield _thresholds(evaluation)
  yield _roc_curves(evaluation)
  if types := comparison.by_type(run.table):
    caption = "AUC by how close the closest prototype is said to be (Fig. 5)"
    yield from _by_subset(evaluation, "auc_by_type", "auc", types, "Similarity type", caption)
  counts, caption = comparison.by_prototypes(evaluation), "AUC by the number of prototypes"
  yield from _by_subset(evaluation, "auc_by_prototypes", "auc", counts, "Prototypes", caption)


def matching(evaluation: Evaluation) -> Iterator[Captioned]:
  counts, caption = comparison.by_examples(evaluation), "By the number of examples (Fig. 6)"
  return _by_subset(evaluation, "matching_by_examples", "matching", counts, "Examples", caption)


def aspects(evaluation: Evaluation, run: RunInfo) -> Iterator[Captioned]:
  scored = comparison.aspects(evaluation, run)
  shared = comparison.with_aspects(evaluation, scored)
  if scored and shared.any():
    star = _star(evaluation, "auc", shared)
    basis = f"the {comparison.share(evaluation, shared.sum())} that have every aspect"
    figure, axes = chart(f"On {basis}{star}", _AXES["auc"])
    means = {
      scorer: [evaluation.mean("auc", ScoreKey(a, scorer.method), shared) for a in [*scored, FINAL]]
      for scorer in comparison.paper_methods(evaluation)
    }
    _dots(figure, axes, [_tick(aspect, len(scored) + 1) for aspect in [*scored, "fused"]], means)
    yield Captioned("aspects", figure, _noted(f"Each aspect and their fusion, on {basis}.", star))


def _means(evaluation: Evaluation, metric: Metric, caption: str) -> Captioned:
  figure, axes = chart(_AXES[metric], "")
  figure.subplots_adjust(left=0.25)
  methods = comparison.methods(evaluation)
  groups = {group: text for group, text in comparison.groups(evaluation).items() if group != "all"}
  stars = [_star(evaluation, metric, group) for group in groups]
  for group, star, offset in zip(groups, stars, _offsets(len(groups), 0.28), strict=True):
    for place, scorer in enumerate(methods):
      mean = evaluation.mean(metric, scorer, group)
      axes.errorbar(
        mean.mean,
        place + offset,
        xerr=mean.standard_error,
        fmt="o",
        markersize=4.5,
        linewidth=1,
        color=colour(scorer),
        markerfacecolor="white" if group == "no_example" else None,
        label=groups[group] + star if scorer == MAIN else None,
      )
  axes.axvline(evaluation.chance(metric), color=GREY, linewidth=0.8, linestyle=":")
  axes.set_yticks(range(len(methods)), [wrapped(comparison.label(s), 13) for s in methods])
  axes.set_ylim(len(methods) - 0.5, -0.5)
  axes.grid(axis="x")
  _legend(axes)
  return Captioned(f"mean_{metric}", figure, _noted(f"{caption}. Chance is dotted.", *stars))


def _thresholds(evaluation: Evaluation) -> Captioned:
  """Counts the categories with no example, as the paper does, or all if there are none."""
  group: Group = "no_example" if evaluation.mean("auc", MAIN, "no_example").count else "all"
  figure, axes = chart("Balanced AUC above", "Categories")
  methods = comparison.paper_methods(evaluation)
  places, width = np.arange(len(THRESHOLDS)), 0.8 / len(methods)
  for offset, scorer in zip(_offsets(len(methods), width), methods, strict=True):
    counts = list(comparison.counts_above(evaluation, scorer, group).values())
    label = comparison.label(scorer)
    bars = axes.bar(places + offset, counts, width, color=colour(scorer), label=label)
    axes.bar_label(bars, fontsize=6, padding=1)
  axes.set_xticks(places, map(str, THRESHOLDS))
  axes.locator_params(axis="y", integer=True)
  axes.set_ylim(0, max(axes.get_ylim()[1], 1))
  _legend(axes)
  basis = comparison.share(evaluation, evaluation.mean("auc", MAIN, group).count)
  which = "have no example" if group == "no_example" else "were measured"
  caption = f"How many pass each AUC, among the {basis} that {which} (Fig. 4)."
  return Captioned("auc_thresholds", figure, caption)


def _roc_curves(evaluation: Evaluation) -> Captioned:
  aucs = evaluation.values("auc")
  ranked = np.argsort(-aucs)[: np.sum(~np.isnan(aucs))]
  chosen = dict.fromkeys(ranked[[len(ranked) * eighth // 8 for eighth in (1, 3, 5, 7)]].tolist())
  titles = [
    wrapped(f"{evaluation.truth.categories[c]} ({evaluation.test_counts[c]:,})", 26) for c in chosen
  ]
  figure = Figure()
  more = 0.13 * max(title.count("\n") for title in titles)  # Inches that the longest title adds.
  figure.set_figheight(height := figure.get_figheight() + 2 * more)
  margins = {"bottom": 0.4 / height, "top": 1 - (0.45 + more) / height}
  figure.subplots_adjust(left=0.13, hspace=(0.36 + more) / 0.8, wspace=0.12, **margins)
  for place, (category, title) in enumerate(zip(chosen, titles, strict=True), 1):
    axes = figure.add_subplot(2, 2, place, xticks=[0, 1], yticks=[0, 1])
    for scorer in reversed(comparison.paper_methods(evaluation)):
      if (curve := evaluation.results[scorer][category].roc) is not None:
        points = np.concatenate([[[0, 0]], curve, [[1, 1]]])
        axes.plot(*points.T, color=colour(scorer), label=comparison.label(scorer), lw=1.2)
    axes.set_title(title, fontsize=7.5, pad=3)
    axes.tick_params(labelleft=place % 2 == 1, labelbottom=place + 2 > len(chosen))
  figure.legend(*axes.get_legend_handles_labels(), loc="upper center", ncols=3, reverse=True)
  figure.supxlabel("False positive rate", fontsize=8)
  figure.supylabel("True positive rate", fontsize=8)
  caption = (
    f"ROC curves of {comparison.share(evaluation, len(chosen))}, from good to poor, with their "
    "numbers of test regions (Fig. 3)."
  )
  return Captioned("roc_curves", figure, caption)


def _by_subset(
  evaluation: Evaluation, name: str, metric: Metric, subsets: Subsets, x_label: str, caption: str
) -> Iterator[Captioned]:
  """Yields a chart of the largest subsets, unless none was measured."""
  counts = {label: evaluation.mean(metric, MAIN, mask).count for label, mask in subsets.items()}
  largest = sorted(filter(counts.get, counts), key=lambda label: -counts[label])[:_MAX_SUBSETS]
  shown = {label: members for label, members in subsets.items() if label in largest}
  if not shown:
    return
  figure, axes = chart(f"{x_label} (categories)", _AXES[metric])
  means = {
    scorer: [evaluation.mean(metric, scorer, members) for members in shown.values()]
    for scorer in comparison.paper_methods(evaluation)
  }
  stars = {label: _star(evaluation, metric, members) for label, members in shown.items()}
  _dots(
    figure,
    axes,
    [f"{_tick(k, len(shown))}\n({counts[k]:,}){star}" for k, star in stars.items()],
    means,
  )
  basis = comparison.share(evaluation, sum(counts[label] for label in shown))
  yield Captioned(name, figure, _noted(f"{caption}, on {basis}.", *stars.values()))


def _dots(
  figure: Figure, axes: Axes, labels: list[str], means: dict[ScoreKey, list[Estimate]]
) -> None:
  """Draws each method's mean and standard error above each label."""
  places = np.arange(len(labels))
  for offset, (scorer, estimates) in zip(_offsets(len(means), 0.18), means.items(), strict=True):
    axes.errorbar(
      places + offset,
      [value.mean for value in estimates],
      [value.standard_error for value in estimates],
      fmt="o",
      markersize=4.5,
      linewidth=1,
      color=colour(scorer),
      label=comparison.label(scorer),
    )
  axes.set_xticks(places, labels, fontsize=7.5)
  axes.set_xlim(-0.5, max(len(labels), 1) - 0.5)
  axes.grid(axis="y")
  _legend(axes)
  bottom = 0.5 + 0.125 * max(label.count("\n") for label in labels)  # Inches.
  figure.set_figheight(height := max(figure.get_figheight(), bottom + 2))
  figure.subplots_adjust(bottom=bottom / height)


def _tick(text: str, ticks: int) -> str:
  return wrapped(text, max(10, 50 // ticks))


def _star(evaluation: Evaluation, metric: Metric, group: Group | np.ndarray) -> str:
  return "*" * (evaluation.support(metric, group) < MIN_REGIONS)


def _noted(caption: str, *stars: str) -> str:
  return f"{caption} {tables.FOOTNOTE}" if any(stars) else caption


def _legend(axes: Axes) -> None:
  axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, borderaxespad=0.3)


def _offsets(count: int, step: float) -> np.ndarray:
  return (np.arange(count) - (count - 1) / 2) * step
