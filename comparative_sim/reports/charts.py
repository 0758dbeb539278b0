"""Charts of the measurements. Captions give the number of the paper's figure."""

import textwrap
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from comparative_sim.evaluation.evaluation import FINAL, GROUPS, MAIN, Evaluation, Metric, Scorer
from comparative_sim.evaluation.metrics import Estimate, estimate
from comparative_sim.reports import drawing, lineup, subsets
from comparative_sim.reports.context import Context
from comparative_sim.reports.drawing import Plate

_MAX_SUBSETS = 7  # More do not fit along an axis.
_AUC = "Balanced AUC"


def accuracy(evaluation: Evaluation, context: Context) -> Iterator[Plate]:
  """Yields the charts of AUC that the data allows."""
  if not evaluation.mean("auc").count:
    return
  yield _mean_auc(evaluation)
  yield _thresholds(evaluation)
  yield _roc_curves(evaluation)
  if types := subsets.by_type(context.table):
    figure = _by_subset(evaluation, "auc", types, "Similarity type (categories)")
    yield Plate("auc_by_type", figure, "By how close the closest prototype is (Fig. 5).")
  counts = subsets.by_prototypes(evaluation)
  figure = _by_subset(evaluation, "auc", counts, "Prototypes (categories)")
  yield Plate("auc_by_prototypes", figure, "By the number of names that a category is like.")


def matching(evaluation: Evaluation) -> Iterator[Plate]:
  if evaluation.mean("matching").count:
    counts = subsets.by_examples(evaluation)
    figure = _by_subset(evaluation, "matching", counts, "Training examples (categories)")
    yield Plate("matching_by_examples", figure, "Matching by training examples (Fig. 6).")


def aspects(evaluation: Evaluation, context: Context) -> Iterator[Plate]:
  views = lineup.aspects(evaluation, context)
  shared = subsets.with_aspects(evaluation, views)
  if views and shared.any():
    figure, axes = drawing.chart("", _AUC)
    means = {
      scorer: [
        estimate(evaluation.values("auc", Scorer(view, scorer.method))[shared])
        for view in [*views, FINAL]
      ]
      for scorer in lineup.paper_methods(evaluation)
    }
    _dots(axes, [*map(drawing.short, views), "fused"], means)
    yield Plate("aspects", figure, "Each aspect and their fusion, on the same categories.")


def _mean_auc(evaluation: Evaluation) -> Plate:
  figure, axes = drawing.chart(_AUC, "")
  figure.subplots_adjust(left=0.25)
  methods = lineup.methods(evaluation)
  for group, offset, fill in zip(GROUPS[:2], (-0.14, 0.14), (None, "white"), strict=True):
    for place, scorer in enumerate(methods):
      mean = evaluation.mean("auc", scorer, group)
      axes.errorbar(
        mean.mean,
        place + offset,
        xerr=mean.standard_error,
        fmt="o",
        markersize=4.5,
        linewidth=1,
        color=drawing.colour(scorer),
        markerfacecolor=fill,
        label=lineup.GROUP_LABELS[group] if scorer == MAIN and mean.count else None,
      )
  axes.axvline(0.5, color=drawing.GREY, linewidth=0.8, linestyle=":")
  axes.set_yticks(range(len(methods)), map(lineup.label, methods))
  axes.set_ylim(len(methods) - 0.5, -0.5)
  axes.grid(axis="x")
  drawing.legend(axes)
  return Plate("mean_auc", figure, "Mean AUC and its standard error; 0.5 is chance (Fig. 2).")


def _thresholds(evaluation: Evaluation) -> Plate:
  """Counts the categories with no example, as the paper does, or all if there are none."""
  has_none = evaluation.mean("auc", MAIN, "no_example").count > 0
  members = evaluation.members("no_example" if has_none else "all")
  figure, axes = drawing.chart("AUC above", "Categories")
  methods = lineup.paper_methods(evaluation)
  places, width = np.arange(len(subsets.THRESHOLDS)), 0.8 / len(methods)
  for offset, scorer in zip(_offsets(len(methods), width), methods, strict=True):
    counts = list(subsets.counts_above(evaluation, scorer, members).values())
    label, colour = lineup.label(scorer), drawing.colour(scorer)
    bars = axes.bar(places + offset, counts, width, color=colour, label=label)
    axes.bar_label(bars, fontsize=6, padding=1)
  axes.set_xticks(places, map(str, subsets.THRESHOLDS))
  axes.locator_params(axis="y", integer=True)
  axes.set_ylim(0, max(axes.get_ylim()[1], 1))
  drawing.legend(axes)
  which = "Categories with no example" if has_none else "Categories"
  return Plate("auc_thresholds", figure, f"{which} whose AUC passes each threshold (Fig. 4).")


def _roc_curves(evaluation: Evaluation) -> Plate:
  aucs = evaluation.values("auc")
  ranked = np.argsort(-aucs)[: np.sum(~np.isnan(aucs))]
  chosen = dict.fromkeys(ranked[[len(ranked) * eighth // 8 for eighth in (1, 3, 5, 7)]].tolist())
  figure = Figure()
  figure.subplots_adjust(left=0.13, bottom=0.14, top=0.84, hspace=0.45, wspace=0.12)
  for place, category in enumerate(chosen, 1):
    axes = figure.add_subplot(2, 2, place, xticks=[0, 1], yticks=[0, 1])
    for scorer in reversed(lineup.paper_methods(evaluation)):
      if (curve := evaluation.results[scorer][category].roc) is not None:
        points = np.concatenate([[[0, 0]], curve, [[1, 1]]])
        axes.plot(*points.T, color=drawing.colour(scorer), label=lineup.label(scorer), lw=1.2)
    axes.set_title(drawing.short(evaluation.truth.categories[category]), fontsize=7.5, pad=3)
    axes.tick_params(labelleft=place % 2 == 1, labelbottom=place + 2 > len(chosen))
  figure.legend(*axes.get_legend_handles_labels(), loc="upper center", ncols=3, reverse=True)
  figure.supxlabel("False positive rate", fontsize=8)
  figure.supylabel("True positive rate", fontsize=8)
  return Plate("roc_curves", figure, "ROC curves of categories from good to poor (Fig. 3).")


def _by_subset(
  evaluation: Evaluation, measure: Metric, divisions: subsets.Subsets, x_label: str
) -> Figure:
  figure, axes = drawing.chart(x_label, _AUC if measure == "auc" else "Matching accuracy")
  figure.subplots_adjust(bottom=0.25)
  counts = {k: v.count for k, v in subsets.means(evaluation, measure, MAIN, divisions).items()}
  largest = sorted(filter(counts.get, counts), key=lambda label: -counts[label])[:_MAX_SUBSETS]
  shown = {label: members for label, members in divisions.items() if label in largest}
  means = {
    scorer: list(subsets.means(evaluation, measure, scorer, shown).values())
    for scorer in lineup.paper_methods(evaluation)
  }
  labels = [f"{textwrap.fill(drawing.short(label), 11)}\n({counts[label]})" for label in shown]
  _dots(axes, labels, means)
  return figure


def _dots(axes: Axes, labels: list[str], means: dict[Scorer, list[Estimate]]) -> None:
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
      color=drawing.colour(scorer),
      label=lineup.label(scorer),
    )
  axes.set_xticks(places, labels, fontsize=7.5)
  axes.set_xlim(-0.5, max(len(labels), 1) - 0.5)
  axes.grid(axis="y")
  drawing.legend(axes)


def _offsets(count: int, step: float) -> np.ndarray:
  return (np.arange(count) - (count - 1) / 2) * step
