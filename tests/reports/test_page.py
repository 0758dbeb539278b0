import dataclasses
from xml.etree import ElementTree

import numpy as np
import pytest

from comparative_sim.data.similarity.table import Category, Likeness
from comparative_sim.evaluation import evaluation as evaluations
from comparative_sim.evaluation.evaluation import MAIN, GroundTruth, ScoreBlock
from comparative_sim.reports import catalogue, page

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.fixture(scope="module")
def run(make_run):
  return make_run()


@pytest.fixture(scope="module")
def report(run, tmp_path_factory):
  folder = tmp_path_factory.mktemp("report")
  page.write(folder, *run[:2])
  return folder / "report.html"


def listed(tab):
  return tab.locator(".category button").all_text_contents()


@pytest.mark.parametrize("width", [360, 1280])
def test_the_result_comes_first_with_ties_and_losses(run, report, visit, width):
  tab = visit(report, width)
  top = tab.inner_text("header")
  assert f"{run[0].mean('auc').mean:.3f}" in top
  assert "ahead of baseline 1 and box alone; it ties with baseline 2; it is behind class" in top
  assert "synthetic" in top
  assert "The defaults were used." in top
  assert "z.png: torn" in tab.text_content("#skipped")


def test_the_table_sorts_and_filters(run, report, visit):
  evaluation, tab = run[0], visit(report)
  worst_first = [evaluation.truth.categories[i] for i in np.argsort(evaluation.values("auc"))[:-1]]
  heading = tab.get_by_role("button", name="AUC")
  heading.click()
  assert listed(tab) == [*worst_first, "absent"]
  heading.click()
  assert listed(tab) == [*worst_first[::-1], "absent"]
  tab.select_option("#group", label="No example")
  assert sorted(listed(tab)) == ["absent", "lynx", "ocelot", "serval"]
  tab.fill("#filter", " LYN")
  assert listed(tab) == ["lynx"]


def test_a_row_opens_on_its_top_regions(run, report, visit):
  (evaluation, _, scores), tab = run, visit(report, 360)
  tab.get_by_role("button", name="=1+1").click()
  ranked = evaluation.truth.names[np.argsort(-scores[MAIN][:, 2])].tolist()
  captions = tab.locator(".detail .strip").first.locator("figcaption").all_text_contents()
  assert captions == [*ranked[:5], f"best true: rank {ranked.index('=1+1') + 1}"]
  assert tab.locator(".detail img").count() == 18
  assert tab.locator(".detail polyline").count() == 3
  tab.get_by_role("button", name="absent").click()
  assert "Not measured" in tab.locator(".detail").last.inner_text()


def test_names_stay_text(run, report, visit):
  evaluation, context, _ = run
  tab = visit(report)
  assert tuple(listed(tab)) == evaluation.truth.categories
  assert tab.inner_text("h1") == context.title
  assert tab.locator("script").count() == 2
  cloud = ElementTree.parse(report.parent / "figures/name_cloud.svg").getroot()
  assert set(evaluation.truth.categories[1:5]) <= set(cloud.itertext())


def test_each_figure_is_a_file(report, visit):
  figures = report.parent / "figures"
  charts = {path.stem for path in figures.glob("*.svg")}
  assert charts >= {"mean_auc", "auc_thresholds", "auc_by_type", "aspects", "name_counts"}
  assert all((figures / f"{name}.pdf").read_bytes().startswith(b"%PDF") for name in charts)
  examples = list(figures.glob("matching_example_*.jpg"))
  assert examples
  assert visit(report).locator(".plates img").count() == len(charts) + len(examples)


def test_no_test_regions(make_run, tmp_path, visit):
  page.write(tmp_path, *make_run(rows=0)[:2])
  tab = visit(tmp_path / "report.html")
  assert "none could be measured" in tab.inner_text("header")
  assert len(listed(tab)) == 8


@pytest.mark.parametrize("count", [1, 600])
def test_one_method_without_pictures(run, tmp_path, visit, count):
  categories = tuple(f"kind {number}" for number in range(count))
  names = np.array([*categories, "cat", "cat"])
  study = GroundTruth(categories, np.zeros(count, int), (("cat",),) * count, names, names)
  evaluation = evaluations.evaluate(
    study, [ScoreBlock(slice(None), {MAIN: np.eye(count + 2, count)})]
  )
  table = tuple(Category(name, {"general": Likeness(("cat",))}) for name in categories)
  context = dataclasses.replace(run[1], table=table, synthetic=False, test_regions=None)
  page.write(tmp_path, evaluation, context)
  tab = visit(tmp_path / "report.html")
  assert "synthetic" not in tab.inner_text("main")
  assert tab.locator(".detail figure").count() > tab.locator(".detail img").count() == 0
  while tab.is_visible("#more"):
    tab.click("#more")
  assert tuple(listed(tab)) == categories


def test_crops_are_bounded(run, monkeypatch):
  monkeypatch.setattr(catalogue, "MAX_PICTURED", 2)
  data = catalogue.data(*run[:2])
  assert 0 < len(data["crops"]) <= 2 * 3 * 6 < len(data["names"])
