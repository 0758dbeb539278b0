"""The Camtrap DP package, judged by frictionless and the standard's own schemas."""

import datetime
import json
import math

import pandas as pd
import pytest

from comparative_sim.errors import InputError
from comparative_sim.export import camtrapdp
from comparative_sim.export.project import Project, read_project
from comparative_sim.export.survey import Survey
from comparative_sim.index.stations import Station
from tests.export.study import occurrence
from tests.export.world import files

PROJECT = """title: 2024
Contributors: Field team; Data team
sampling design: systematic random
license: CC-BY-4.0
scientific_names:
  Fox: Vulpes vulpes
"""


def read(folder):
  tables = ("deployments", "media", "observations")
  found = (pd.read_csv(folder / f"{name}.csv", dtype=str, keep_default_na=False) for name in tables)
  return json.loads((folder / "datapackage.json").read_bytes()), *found


@pytest.fixture
def validate(real_data):
  """Validates offline, so without the Data Package and GeoJSON schemas that the profile cites."""
  frictionless, jsonschema = map(pytest.importorskip, ("frictionless", "jsonschema"))

  def local(address):
    return json.loads((real_data / "camtrap-dp" / address.rpartition("/")[2]).read_bytes())

  def check(folder):
    descriptor = read(folder)[0]
    profile = local(descriptor["profile"])
    del profile["allOf"][0], profile["allOf"][0]["properties"]["spatial"]["$ref"]
    jsonschema.validate(descriptor, profile, format_checker=jsonschema.FormatChecker())
    del descriptor["profile"]
    for resource in descriptor["resources"]:
      resource["schema"] = local(resource["schema"])
    report = frictionless.Package(descriptor, basepath=str(folder)).validate()
    assert (report.flatten(["message"]), len(report.tasks)) == ([], 3)

  return check


def test_the_package_is_valid_with_coarse_places_and_no_file_of_a_person(study, out, validate):
  done = study.export("camtrapdp", out)
  validate(out)
  descriptor, deployments, media, observations = read(out)
  assert deployments[["latitude", "longitude"]].to_numpy().tolist() == [
    ["52.1", "5.8"],
    ["-33.9", "-70.6"],
  ]
  assert not [
    each for each in (b"52.12", b"5.76", b"33.94") if each in b"".join(files(out).values())
  ]
  assert (descriptor["coordinatePrecision"], "rounded" in descriptor["description"]) == (0.1, True)
  assert deployments.deploymentStart.tolist() == [
    f"2024-03-01T00:00:00{z}:00" for z in ("+01", "-03")
  ]
  assert (len(media), done.people, "slow/walker.jpg" in set(media.filePath)) == (11, 1, False)
  pair = observations[observations.deploymentID == "pair_1"]
  assert pair[["scientificName", "eventEnd"]].to_numpy().tolist() == [
    ["fox", "2024-03-10T21:00:01-03:00"]
  ]
  assert set(observations.observationType) == {"animal", "blank", "human"}
  assert "lack of a time: 1 photograph" in done.notes[0]
  assert "scientific_names of fox" in done.notes[-1]


def test_the_user_can_say_all_that_lacked_and_ask_for_exact_places(study, out, tmp_path, validate):
  (project := tmp_path / "project.yaml").write_text(PROJECT, "utf-8-sig")
  how = {"project": project, "exact_coordinates": True, "keep_people": True}
  done = study.export("camtrapdp", out, ["fox"], **how)
  validate(out)
  descriptor, deployments, media, observations = read(out)
  assert (deployments.latitude[0], "coordinatePrecision" in descriptor) == ("52.12345", False)
  assert (descriptor["title"], len(descriptor["contributors"])) == ("2024", 2)
  assert descriptor["project"]["samplingDesign"] == "systematicRandom"
  assert descriptor["taxonomic"] == [{"scientificName": "Vulpes vulpes"}]
  assert (set(observations.scientificName), len(media)) == ({"Vulpes vulpes"}, 11)
  assert not [note for note in done.notes if "complete it" in note]


def test_a_visit_is_one_observation_of_each_species_in_it(tmp_path, validate):
  roe = "Chevreuil européen (Capreolus capreolus)"
  occurrences = [
    occurrence(1, 0, "empty", probability=0.9),
    occurrence(2, 1, roe, probability=0.6, event=1),
    occurrence(3, 2, roe, probability=0.8, event=1),
    occurrence(4, 60, "empty"),
    occurrence(5, 61, "empty", probability=0.7, event=4),
    occurrence(6, 120, "unknown", probability=0.5),
    occurrence(7, 180, "unknown", probability=math.nan),
  ]
  station = Station("a", (), 0.0, 0.0, time_zone=datetime.UTC)
  done = camtrapdp.write(tmp_path, Survey(occurrences, [station], None), Project(), False, set())
  validate(tmp_path)
  columns = [
    "observationType",
    "scientificName",
    "classificationMethod",
    "classificationProbability",
  ]
  assert read(tmp_path)[3][columns].to_numpy().tolist() == [
    ["animal", "Capreolus capreolus", "machine", "0.8"],
    ["blank", "", "machine", "0.7"],
    ["unknown", "", "machine", "0.5"],
    ["unclassified", "", "", ""],
  ]
  assert "start and end" in done.notes[-1]


def test_one_message_lists_all_that_is_missing(tmp_path):
  stations = [Station("a", (), 1.0, 2.0), Station("b", ())]
  survey = Survey([occurrence(1, 0), occurrence(2, 0, station="b")], stations, None)
  with pytest.raises(InputError) as error:
    camtrapdp.write(tmp_path, survey, Project(), False, set())
  for part in ("longitude, for b\n", "time_zone, for a; b", "start and end", "title", "of fox"):
    assert part in str(error.value)


@pytest.mark.parametrize(
  ("text", "message"),
  [
    ("titel: Foxes", "'title'"),
    ("title: Foxes: a study", "quotes"),
    ("sampling_design: grid", "systematicRandom"),
    ("scientific_names: fox", "indented"),
    ("just words", "lines such as"),
    ("[" * 2000, "as YAML"),
  ],
)
def test_a_project_that_cannot_be_read_says_why(text, message, tmp_path):
  (tmp_path / "project.yaml").write_text(text)
  with pytest.raises(InputError, match=message):
    read_project(tmp_path / "project.yaml")
