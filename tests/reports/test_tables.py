import csv
import dataclasses
import json
import re

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score

from comparative_sim.annotations import sheets
from comparative_sim.cli import results
from comparative_sim.evaluation.evaluation import MAIN, ScoreKey
from comparative_sim.evaluation.metrics import estimate
from comparative_sim.reports import files, tables


def reference_aucs(truth, scores):
  weights = [1 / np.sum(truth.names == name) for name in truth.names]
  return np.array(
    [
      roc_auc_score(truth.names == name, column, sample_weight=weights)
      for name, column in zip(truth.categories[:-1], np.nan_to_num(scores.T), strict=False)
    ]
  )


def reference_aps(truth, scores):
  columns = zip(truth.categories[:-1], scores.T, strict=False)
  return np.array([average_precision_score(truth.names == name, each) for name, each in columns])


def written(folder, evaluation, run):
  files.write(folder, evaluation, run)
  return json.loads((folder / "metrics.json").read_text(), parse_constant=pytest.fail)


def test_metrics_equal_scikit_learns(make_run, tmp_path):
  evaluation, run, scores = make_run()
  metrics = written(tmp_path, evaluation, run)
  aucs = reference_aucs(evaluation.truth, scores[MAIN])
  comparative = metrics["methods"]["comparative"]
  assert metrics["format_version"] == 1
  assert comparative["auc"]["all"] == pytest.approx(
    {"mean": aucs.mean(), "standard_error": stats.sem(aucs), "count": 7}
  )
  assert comparative["auc"]["no_example"]["mean"] == pytest.approx(aucs[[0, 5, 6]].mean())
  assert comparative["ap"]["all"]["mean"] == pytest.approx(
    reference_aps(evaluation.truth, scores[MAIN]).mean()
  )
  top = evaluation.truth.names[np.argsort(-scores[MAIN], axis=0)[:10]]
  precision = np.mean(top[:, :7] == evaluation.truth.categories[:7])
  assert comparative["precision_at_10"]["all"]["mean"] == pytest.approx(precision)
  assert metrics["skipped"] == 300 + 4296
  assert comparative["auc_by_type"]["synonymous"]["mean"] == pytest.approx(aucs[1::2].mean())
  assert comparative["auc_by_prototypes"]["1"]["mean"] == pytest.approx(aucs[::2].mean())
  assert comparative["categories_above_auc"]["all"]["0.8"] == np.sum(aucs > 0.8)
  counts = {band: value["count"] for band, value in comparative["matching_by_examples"].items()}
  assert counts == {"0": 3, "1": 1, "2": 1, "3-5": 1, "11+": 1}
  box = reference_aucs(evaluation.truth, scores[ScoreKey("box", "comparative")])
  difference = metrics["paired_differences"]["box"]["auc"]["all"]
  assert difference["standard_error"] == pytest.approx(stats.sem(aucs - box))


def test_aspects_are_compared_on_the_same_categories(make_run, tmp_path):
  evaluation, run, scores = make_run()
  metrics = written(tmp_path, evaluation, run)
  assert list(metrics["aspects"]) == ["texture", "shape"]
  texture = reference_aucs(evaluation.truth, scores[ScoreKey("texture", "comparative")])
  auc = metrics["aspects"]["texture"]["comparative"]["auc"]
  assert auc["all"]["mean"] == pytest.approx(texture.mean())
  assert auc["shared"]["mean"] == pytest.approx(texture[2:].mean())
  assert metrics["fused"]["comparative"]["auc"]["shared"]["count"] == 5
  text = results.summary(evaluation, run)
  assert "On the 5 of 8 categories that have every aspect" in text
  assert re.search(rf"texture +{texture[2:].mean():.3f} ± .* 0.750\n", text)


def test_categories_stay_text_and_absent_ones_say_so(make_run, tmp_path):
  evaluation, run, scores = make_run()
  files.write(tmp_path, evaluation, run)
  with (tmp_path / "categories.csv").open(encoding="utf-8-sig") as file:
    *tested, absent = csv.DictReader(file)
  assert tested[2]["category"] == "'=1+1"
  assert [float(row["auc_comparative"]) for row in tested] == pytest.approx(
    reference_aucs(evaluation.truth, scores[MAIN]), abs=1e-6
  )
  assert [float(row["ap_comparative"]) for row in tested] == pytest.approx(
    reference_aps(evaluation.truth, scores[MAIN]), abs=1e-6
  )
  few = [np.sum(evaluation.truth.names == name) < 20 for name in evaluation.truth.categories[:-1]]
  assert [row["too_few_regions"] == "1" for row in tested] == few
  assert (absent["note"], absent["auc_comparative"]) == ("no test regions", "")
  records = sheets.read_columns(tmp_path / "categories.csv", ["category"])
  assert tuple(record["category"] for record in records) == evaluation.truth.categories


def test_the_console_table_fits_a_terminal(make_run):
  evaluation, run, scores = make_run()
  text = results.summary(evaluation, run)
  aucs = reference_aucs(evaluation.truth, scores[MAIN])
  aps = reference_aps(evaluation.truth, scores[MAIN])
  assert re.search(
    f"Comparative +{aucs.mean():.3f} ± {stats.sem(aucs):.3f} +{aps.mean():.3f}", text
  )
  for term in ("Prototypes", "Discount", "Best rank", "AUC against prototypes", "Baseline 1"):
    assert f"\n{term}: " in text
  assert "With 1 to 12 examples: 4 categories" in text
  assert "1 of 8 categories" in text
  assert "synthetic" in text
  assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(("rows", "is_rough"), [(24, True), (240, False)])
def test_too_few_regions_are_said(make_run, tmp_path, rows, is_rough):
  evaluation, run, _ = make_run(rows)
  regions = np.isin(evaluation.truth.names, np.array(evaluation.truth.categories)[[0, 5, 6]]).sum()
  metrics, text = written(tmp_path, evaluation, run), results.summary(evaluation, run)
  assert metrics["true_regions"]["no_example"] == regions
  assert metrics["too_few_regions"]["no_example"] == is_rough
  assert (f'"No example" rest on only {regions} test regions' in text) == is_rough
  assert bool(re.search(r"\d\*", text)) == ("* Rests on fewer than 20" in text) == is_rough


@pytest.mark.parametrize("total", [240, 5000])
def test_a_sample_of_the_regions_is_said(make_run, tmp_path, total):
  evaluation, run, _ = make_run()
  run = dataclasses.replace(run, all_test_regions=total)
  assert written(tmp_path, evaluation, run)["test_regions_are_a_sample"] == (total > 240)
  text = " ".join(results.summary(evaluation, run).split())
  assert ("240 of 5,000" in text) == ("describe only the sample" in text) == (total > 240)


def test_a_discounted_baseline_is_labelled(make_run):
  evaluation, run, _ = make_run()
  assert "discount" not in tables.terms(evaluation, run)["Baseline 1"]
  old = dataclasses.replace(run, discount={"baseline1": (0.3, 0)})
  assert tables.terms(evaluation, old)["Baseline 1"].endswith("(discounted)")


@pytest.mark.filterwarnings("error")
def test_no_test_regions(make_run, tmp_path):
  evaluation, run, _ = make_run(rows=0)
  metrics = written(tmp_path, evaluation, run)
  assert metrics["methods"]["comparative"]["auc"]["all"]["mean"] is None
  assert "No category could be measured" in results.summary(evaluation, run)


@pytest.mark.parametrize("count", [2, 5, 50])
def test_a_verdict_is_a_paired_t_test(count):
  random = np.random.default_rng(count)
  for shift in np.linspace(-1, 1, 200):
    differences = random.normal(shift, 0.5, count)
    test = stats.ttest_1samp(differences, 0)
    expected = "tie" if test.pvalue > 0.05 else "ahead" if test.statistic > 0 else "behind"
    assert tables.verdict(estimate(differences)) == expected


def test_no_win_is_claimed_from_rounding_or_from_one_category():
  assert tables.verdict(estimate(np.full(100, 1e-5))) == "tie"
  assert tables.verdict(estimate(np.array([0.4]))) == "unknown"
