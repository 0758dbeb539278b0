import csv
import json

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from comparative_sim.data import sheets
from comparative_sim.evaluation.evaluation import MAIN, Scorer
from comparative_sim.evaluation.metrics import estimate
from comparative_sim.reports import findings, tables


def reference_aucs(study, scores):
  weights = [1 / np.sum(study.names == name) for name in study.names]
  return np.array(
    [
      roc_auc_score(study.names == name, column, sample_weight=weights)
      for name, column in zip(study.categories[:-1], np.nan_to_num(scores.T), strict=False)
    ]
  )


def written(folder, evaluation, context):
  tables.write(folder, evaluation, context)
  return json.loads((folder / "metrics.json").read_text(), parse_constant=pytest.fail)


def test_metrics_equal_scikit_learns(make_run, tmp_path):
  evaluation, context, scores = make_run()
  metrics = written(tmp_path, evaluation, context)
  aucs = reference_aucs(evaluation.truth, scores[MAIN])
  comparative = metrics["methods"]["comparative"]
  assert metrics["format_version"] == 1
  assert comparative["auc"]["all"] == pytest.approx(
    {"mean": aucs.mean(), "standard_error": stats.sem(aucs), "count": 7}
  )
  assert comparative["auc"]["no_example"]["mean"] == pytest.approx(aucs[[0, 5, 6]].mean())
  assert comparative["auc_by_type"]["synonymous"]["mean"] == pytest.approx(aucs[1::2].mean())
  assert comparative["auc_by_prototypes"]["1"]["mean"] == pytest.approx(aucs[::2].mean())
  assert comparative["categories_above_auc"]["all"]["0.8"] == np.sum(aucs > 0.8)
  counts = {band: value["count"] for band, value in comparative["matching_by_examples"].items()}
  assert counts == {"0": 3, "1": 1, "2": 1, "3-5": 1, "11+": 1}
  box = reference_aucs(evaluation.truth, scores[Scorer("box", "comparative")])
  difference = metrics["paired_differences"]["box"]["auc"]["all"]
  assert difference["standard_error"] == pytest.approx(stats.sem(aucs - box))


def test_aspects_are_compared_on_the_same_categories(make_run):
  evaluation, context, scores = make_run()
  metrics = tables.metrics(evaluation, context)
  assert list(metrics["aspects"]) == ["texture", "shape"]
  texture = reference_aucs(evaluation.truth, scores[Scorer("texture", "comparative")])
  auc = metrics["aspects"]["texture"]["comparative"]["auc"]
  assert auc["all"]["mean"] == pytest.approx(texture.mean())
  assert auc["shared"]["mean"] == pytest.approx(texture[2:].mean())
  assert metrics["fused"]["comparative"]["auc"]["shared"]["count"] == 5
  assert f"0.750  {texture[2:].mean():.3f}" in tables.console(evaluation, context)


def test_categories_stay_text_and_absent_ones_say_so(make_run, tmp_path):
  evaluation, context, scores = make_run()
  tables.write(tmp_path, evaluation, context)
  with (tmp_path / "categories.csv").open(encoding="utf-8-sig") as file:
    *tested, absent = csv.DictReader(file)
  assert tested[2]["category"] == "'=1+1"
  assert [float(row["auc_comparative"]) for row in tested] == pytest.approx(
    reference_aucs(evaluation.truth, scores[MAIN]), abs=1e-6
  )
  assert (absent["note"], absent["auc_comparative"]) == ("no test regions", "")
  records = sheets.read_records(tmp_path / "categories.csv", ["category"])
  assert tuple(record["category"] for record in records) == evaluation.truth.categories


def test_the_console_table_fits_a_terminal(make_run):
  evaluation, context, scores = make_run()
  text = tables.console(evaluation, context)
  aucs = reference_aucs(evaluation.truth, scores[MAIN])
  assert f"Comparative  {aucs.mean():.3f} ± {stats.sem(aucs):.3f}" in text
  assert "1 of 8 categories" in text
  assert "synthetic" in text
  assert max(map(len, text.splitlines())) <= 80


@pytest.mark.filterwarnings("error")
def test_no_test_regions(make_run, tmp_path):
  evaluation, context, _ = make_run(rows=0)
  metrics = written(tmp_path, evaluation, context)
  assert metrics["methods"]["comparative"]["auc"]["all"]["mean"] is None
  assert "No category could be measured" in tables.console(evaluation, context)


@pytest.mark.parametrize("count", [2, 5, 50])
def test_a_verdict_is_a_paired_t_test(count):
  random = np.random.default_rng(count)
  for shift in np.linspace(-1, 1, 200):
    differences = random.normal(shift, 0.5, count)
    test = stats.ttest_1samp(differences, 0)
    expected = "tie" if test.pvalue > 0.05 else "ahead" if test.statistic > 0 else "behind"
    assert findings.verdict(estimate(differences)) == expected


def test_no_win_is_claimed_from_rounding_or_from_one_category():
  assert findings.verdict(estimate(np.full(100, 1e-5))) == "tie"
  assert findings.verdict(estimate(np.array([0.4]))) == "unknown"
