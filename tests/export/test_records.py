"""Independent detections, in a table and on the season's page."""

import datetime
import itertools

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from comparative_sim.cli import main
from comparative_sim.export import records
from comparative_sim.export.survey import Survey
from comparative_sim.index.filters import Filter
from comparative_sim.index.stations import Station
from comparative_sim.reports import detections
from tests.export.study import HOSTILE, START, occurrence


def table(path):
  return pd.read_csv(path, keep_default_na=False).to_numpy().tolist()


def test_a_slow_trigger_and_paired_cameras_give_one_detection_each(study, out, capsys):
  assert main.execute(["export", f"--index={study.path}", f"--out={out}", "--format=records"]) == 0
  assert "Wrote 5 independent detections of 3 categories" in capsys.readouterr().out
  header = "station,category,start,end,frames,probability,source,image\n"
  assert (out / "records.csv").read_text("utf-8-sig").startswith(header)
  day = "2024-03-10 "
  assert [row[:7] for row in table(out / "records.csv")] == [
    ["north", "fox", f"{day}21:00:00", f"{day}21:05:25", 6, 1, "mark"],
    ["north", "fox", "2024-03-20 21:00:00", "2024-03-20 21:00:00", 1, 1, "mark"],
    ["north", "person", "2024-03-20 21:00:00", "2024-03-20 21:00:00", 1, 1, "mark"],
    ["pair", HOSTILE, "", "", 1, 1, "mark"],
    ["pair", "fox", f"{day}21:00:00", f"{day}21:00:01", 4, 1, "mark"],
  ]
  assert [row[::3] for row in table(out / "effort.csv")] == [["north", 20], ["pair", 30]]
  assert study.export("records", out, ["FOX"], interval=1).records == 8


def test_the_models_guesses_are_counted_and_said_to_be_guesses(tmp_path):
  occurrences = [
    occurrence(1, 0, probability=0.6),
    occurrence(2, 5, probability=0.8),
    occurrence(3, 35, probability=0.9),
    occurrence(4, 36),
    occurrence(5, 90, "empty"),
    occurrence(6, 95, "unknown", probability=0.7),
  ]
  days = [START + datetime.timedelta(days) for days in (1, 2, 5, 7)]
  station = Station("a", (), periods=(tuple(days[:2]), tuple(days[2:])))
  done = records.write(tmp_path, Survey(occurrences, [station], None), 30)
  assert [row[4:] for row in table(done.path)] == [
    [2, 0.8, "model", "2.jpg"],
    [2, 1, "mark", "4.jpg"],
  ]
  assert "has a name: 1 visit" in done.notes[0]
  assert "working dates: 2 detections" in done.notes[1]
  effort = pd.read_csv(tmp_path / "effort.csv").iloc[0]
  assert [effort.trap_days, effort.Problem1_from, effort.Problem1_to] == [3, *map(str, days[1:3])]


@given(
  st.lists(st.tuples(st.integers(0, 200), st.sampled_from("xy"), st.sampled_from("ab"))),
  st.integers(1, 40),
)
def test_detections_are_the_connected_groups_of_near_occurrences(rows, interval):
  groups = [{number} for number in range(len(rows))]
  for (i, one), (j, other) in itertools.combinations(enumerate(rows), 2):
    if one[1:] == other[1:] and abs(one[0] - other[0]) < interval:
      for member in (joined := groups[i] | groups[j]):
        groups[member] = joined
  survey = Survey([occurrence(number, *row) for number, row in enumerate(rows)], [], None)
  found = [sorted(s.photograph.number for s in d.occurrences) for d in survey.detections(interval)]
  assert sorted(found) == sorted(map(sorted, {*map(frozenset, groups)}))


@pytest.mark.parametrize("width", [1280, 390])
def test_the_page_stands_alone_and_keeps_the_places_secret(width, study, out, visit):
  study.label(out=out)
  text = (out / "season.html").read_text()
  assert not [each for each in ("52.1", "5.76", "33.9", str(study.root.parent)) if each in text]
  tab = visit(out / "season.html", width)
  assert tab.locator("h1").inner_text() == "5 independent detections"
  assert tab.locator("h3").all_inner_texts() == ["fox", HOSTILE, "person"]
  # Three foxes in 50 trap days, each figure with its confirmed part.
  assert tab.locator(".overview td").all_text_contents()[:2] == ["33", "6.006.00"]
  assert tab.locator(".hours").first.get_by_label("21:00, 3 detections, 3 confirmed").count() == 1


def test_a_rate_takes_the_trap_days_of_what_was_chosen(study, out):
  def days(**where):
    study.export("records", out, where=Filter(**where))
    return {row[0]: row[3] for row in table(out / "effort.csv")}

  assert days(after="2024-03-06", before="2024-03-16") == {"north": 10, "pair": 10}
  assert days(folder="pair") == {"pair": 30}
  assert days(folder="pair/left") == {}


def test_a_rate_counts_idle_stations_and_only_detections_with_known_effort(tmp_path):
  period = ((START, START + datetime.timedelta(25)),)
  stations = [Station("a", (), periods=period), Station("b", ()), Station("c", (), periods=period)]
  occurrences = [occurrence(1, 0), occurrence(2, 60, probability=0.5), occurrence(3, -60)]
  survey = Survey([*occurrences, occurrence(4, 0, station="b")], stations, None)
  detections.write(tmp_path / "page.html", survey, 30)
  assert (
    "<td>4<small>3</small></td>\n<td>4.00<small>2.00</small>"
    in (tmp_path / "page.html").read_text()
  )
