import collections
import dataclasses
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

from comparative_sim.annotations.similarity import CategoryLikes, Likeness
from comparative_sim.evaluation import evaluation as evaluations
from comparative_sim.evaluation.evaluation import MAIN, GroundTruth, ScoreBlock
from comparative_sim.reports import page
from comparative_sim.version import __version__

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.fixture(scope="module")
def run(make_run):
  return make_run()


@pytest.fixture(scope="module")
def report(run, tmp_path_factory):
  folder = tmp_path_factory.mktemp("report")
  page.write(folder, *run[:2])
  return folder / "report.html"


@pytest.fixture(scope="module")
def shown(report, browser):
  """The report in one tab, for the tests that only read it."""
  tab = browser.new_page()
  tab.goto(report.as_uri())
  return tab


def listed(tab):
  return tab.locator(".category button").all_text_contents()


def test_the_result_comes_first_with_ties_and_losses(run, shown):
  top = shown.inner_text("header")
  assert f"{run[0].mean('auc').mean:.3f}" in top
  for group in ("No example", "With 1 to 12 examples"):
    assert re.search(f"{group}. In AUC.* ties with .*baseline 2.* is behind class means", top)
  assert "ahead of baseline 1" in top
  assert "synthetic" in top
  assert "The defaults were used." in top
  assert f"{run[0].mean('ap').mean:.3f}" in top
  for fact in ("sift, with budget=64; seed 0", "shape: phog", __version__):
    assert fact in top
  assert "reading: 4,596" in shown.text_content("#skipped")
  assert "maps: small" in shown.text_content("#skipped")


def test_terms_and_the_basis_of_each_figure_are_said(shown):
  terms = " ".join(shown.locator(".terms dt").all_inner_texts())
  for term in ("Prototypes", "Discount", "Best rank", "A, B and C", "Example", "Baseline 2"):
    assert f"{term}:" in terms
  assert "AUC, baseline\u00a01" in shown.locator("#listing th").all_inner_texts()
  text = shown.inner_text("main")
  assert "fewer than 6 training regions: 9 of 12, counting 6 with none" in text
  assert "fusion, on the 5 of 8 categories that have every aspect" in text


def test_bold_marks_the_best_value(shown):
  bold = shown.evaluate(
    """[...document.querySelectorAll("#means td:nth-child(2), #means td:nth-child(5)")]
      .filter((cell) => getComputedStyle(cell).fontWeight > 400)
      .map((cell) => [cell.cellIndex, cell.parentNode.firstChild.textContent, cell.textContent])"""
  )
  assert [method for column, method, _ in bold if column == 1] == ["Class means"] * 3
  assert {rank for column, _, rank in bold if column == 4} == {"1"}


def test_the_table_sorts_and_filters(run, report, visit):
  evaluation, tab = run[0], visit(report)
  worst_first = [evaluation.truth.categories[i] for i in np.argsort(evaluation.values("auc"))[:-1]]
  heading = tab.get_by_role("button", name=re.compile(r"^AUC\s?[↑↓]?$"))
  heading.click()
  assert listed(tab) == [*worst_first, "absent"]
  heading.click()
  assert listed(tab) == [*worst_first[::-1], "absent"]
  tab.select_option("#group", label="No example")
  assert sorted(listed(tab)) == [evaluation.truth.categories[6], "absent", "lynx", "serval"]
  tab.fill("#filter", " LYN")
  assert listed(tab) == ["lynx"]


def test_back_shows_the_filter_that_is_applied(report, visit):
  tab = visit(report)
  tab.fill("#filter", "lynx")
  tab.goto("about:blank")
  tab.go_back()
  assert (tab.input_value("#filter"), listed(tab)) == ("lynx", ["lynx"])


def test_a_row_opens_on_its_top_regions(run, report, visit):
  (evaluation, _, scores), tab = run, visit(report, 360)
  tab.get_by_role("button", name="=1+1").click()
  ranked = evaluation.truth.names[np.argsort(-scores[MAIN][:, 2])].tolist()
  captions = tab.locator(".detail .strip").first.locator("figcaption").all_text_contents()
  assert captions == [*ranked[:5], f"first true one: rank\u00a0{ranked.index('=1+1') + 1}"]
  assert tab.locator(".detail img").count() == 18
  assert tab.locator(".detail polyline").count() == 3
  tab.get_by_role("button", name="absent").click()
  assert "Not measured" in tab.locator(".detail").last.inner_text()


def test_names_stay_text(run, report, shown):
  evaluation, info, _ = run
  assert tuple(listed(shown)) == evaluation.truth.categories
  assert shown.inner_text("h1") == info.title
  assert shown.locator("script").count() == 2
  cloud = ElementTree.parse(report.parent / "figures/name_cloud.svg").getroot()
  text = " ".join(" ".join(cloud.itertext()).split())
  assert all(name in text for name in evaluation.truth.categories[:-1])


def test_long_names_are_not_cut(report, shown):
  assert not shown.evaluate(
    """[...document.querySelectorAll("td, figcaption")]
      .filter((node) => node.scrollWidth > node.clientWidth + 1).map((node) => node.textContent)"""
  )
  assert not any("…" in path.read_text("utf-8") for path in report.parent.glob("figures/*.svg"))


def test_each_figure_is_a_file(report, shown):
  figures = report.parent / "figures"
  charts = {path.stem for path in figures.glob("*.svg")}
  assert charts >= {
    "mean_auc",
    "mean_ap",
    "auc_thresholds",
    "auc_by_type",
    "aspects",
    "name_counts",
  }
  assert all((figures / f"{name}.pdf").read_bytes().startswith(b"%PDF") for name in charts)
  examples = list(figures.glob("matching_example_*.jpg"))
  assert examples
  assert shown.locator(".figures img").count() == len(charts) + len(examples)


def test_no_test_regions(make_run, tmp_path, visit):
  page.write(tmp_path, *make_run(rows=0)[:2])
  tab = visit(tmp_path / "report.html")
  assert "none could be measured" in tab.inner_text("header")
  assert len(listed(tab)) == 8


def write_many(folder, info, count, regions=None):
  """Writes a report on one method, whose AUC falls from the first category to the last."""
  categories = tuple(f"kind {number}" for number in range(count))
  names = np.array([*categories, "cat", "cat"])
  truth = GroundTruth(categories, np.zeros(count, int), (("cat",),) * count, names, names)
  scores = np.tile(np.arange(count + 2.0)[::-1, None], count)
  evaluation = evaluations.evaluate(truth, [ScoreBlock(slice(None), {MAIN: scores})])
  table = tuple(CategoryLikes(name, {"general": Likeness(("cat",))}) for name in categories)
  changes = {"table": table, "synthetic": False, "regions": regions, "all_test_regions": count + 2}
  page.write(folder, evaluation, dataclasses.replace(info, **changes))
  return folder / "report.html"


@pytest.fixture(scope="module")
def long_report(run, tmp_path_factory):
  with pytest.MonkeyPatch.context() as patch:
    patch.setattr(page, "_figures", lambda *_: collections.defaultdict(list))  # They are slow.
    return write_many(tmp_path_factory.mktemp("long"), run[1], 340, (run[1].regions * 2)[:342])


def in_sight(tab, selector):
  """Tells whether both ends of an element are on the screen, with nothing over them."""
  return tab.locator(selector).evaluate(
    """(node) => {
      const { left, top, bottom } = node.getBoundingClientRect();
      return [top + 2, bottom - 2].every(
        (y) => node.contains(document.elementFromPoint(left + 9, y)));
    }"""
  )


def test_one_category_without_pictures(run, tmp_path, visit):
  tab = visit(write_many(tmp_path, run[1], 1))
  assert "synthetic" not in tab.inner_text("main")
  assert "rest on only 1 test region" in tab.inner_text("header")
  assert tab.locator(".detail figure").count() > tab.locator(".detail img").count() == 0


def test_what_was_asked_for_comes_into_sight(long_report, visit):
  tab = visit(long_report)
  tab.click("#more")
  assert listed(tab) == [f"kind {number}" for number in range(340)]
  tab.click(".category:last-child")
  assert in_sight(tab, ".detail:last-child")
  tab.click("#listing th:nth-child(2)")
  assert listed(tab)[0] == "kind 339"
  assert in_sight(tab, ".category:first-child")


def test_the_worst_and_the_best_keep_their_pictures(long_report, visit):
  tab = visit(long_report)
  unpictured = tab.evaluate("data.unpictured")
  assert len(unpictured) == 340 - page.MAX_PICTURED
  assert 50 < min(unpictured) < max(unpictured) < 110
  assert tab.evaluate("Object.keys(data.crops).length") == page.MAX_PICTURED
  tab.click(f".category:has(:text-is('kind {unpictured[0]}'))")
  assert "No pictures were kept" in tab.locator(".detail").last.inner_text()


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not installed")
def test_a_printed_report_is_whole(report, long_report, visit, tmp_path):
  def printed(tab):
    tab.pdf(path=tmp_path / "report.pdf", format="A4")
    command = ["pdftotext", "-layout", tmp_path / "report.pdf", "-"]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout

  tab = visit(long_report)
  text = printed(tab)
  rows = re.findall(r"(?m)^\s*kind (\d+) +\d\.\d{3} .* cat$", text)
  assert rows == [str(number) for number in range(340)]
  sheets = [sheet for sheet in text.split("\f") if re.search(r"kind \d+ +\d", sheet)]
  assert all(re.search("Category +AUC +AP", sheet) for sheet in sheets)
  assert len(listed(tab)) == 250
  text = printed(visit(report))
  assert re.search(r"lynx +\d\.\d{3} .* synonymous\n", text)  # The first column, and the last.
  assert "maps: small" in text


def test_nothing_overlaps_or_overflows_on_paper(report, visit):
  tab = visit(report, 700)  # The printable width of A4.
  tab.emulate_media(media="print")
  assert tab.evaluate("document.documentElement.scrollWidth") <= 700
  chart, crops = (tab.locator(f".panel {part}").first.bounding_box() for part in ("svg", ".strip"))
  assert chart["x"] + chart["width"] <= crops["x"]
  last = tab.locator(".category").last.bounding_box()
  assert last["y"] + last["height"] <= tab.locator("#aspects").bounding_box()["y"]
