"""A category that was taught on one index, at work on another."""

import json
import shutil
from pathlib import Path

import pytest

import comparative_sim as cs
from comparative_sim.index import model_files
from comparative_sim.search import space
from comparative_sim.storage import arrays
from tests.index.helpers import Colours, draw
from tests.search import world
from tests.search.fixtures import make

DHOLE = cs.Query(world.UNKNOWN, like="c1")  # It is the species c0.


def teach(index):
  index.ask(DHOLE)
  world.mark(index, "dhole", "right", "c0", 3)
  world.mark(index, "dhole", "similar", "c3", 2)
  world.mark(index, "dhole", "wrong", "d0", 2)
  world.mark(index, "c1", "right", "c1", 1)
  return index


def opened(index, model):
  return cs.Index(index.path, encoder=world.Network(), model=model)


def built(folder, **which):
  photos = world.save(folder / "photos", **which)
  return cs.Index.build(photos, folder / "new.index", preset="whole", encoder=world.Network())


@pytest.fixture(scope="module")
def taught(built_species, tmp_path_factory):
  path = shutil.copytree(built_species.path, tmp_path_factory.mktemp("home") / "my.index")
  return teach(cs.Index(path, encoder=world.Network()))


@pytest.fixture(scope="module")
def exported(taught):
  return taught.export("model", taught.path.with_name("saved"), "dhole").path


@pytest.fixture
def model(exported, tmp_path):
  return shutil.copytree(exported, tmp_path / "saved")


@pytest.fixture
def abroad(model, tmp_path):
  """Other photographs, of two families only."""
  return opened(built(tmp_path, species=world.SPECIES[8:16], numbers=range(10, 14)), model)


def test_it_finds_the_category_in_other_photographs(abroad):
  assert abroad.queries() == [DHOLE]
  assert world.species_of(abroad.search("Dhole", top=4).hits) == ["c0"] * 4
  assert opened(abroad, None).queries() == []


def test_a_score_is_as_at_home_whatever_else_is_in_the_index(taught, model, tmp_path):
  few = opened(built(tmp_path, species=["c0", "c1", "h2"], numbers=[4, 5]), model)
  at_home, found = world.scores(taught, "dhole"), world.scores(few, "dhole")
  assert len(found) == 6
  assert found == pytest.approx({key: at_home[key] for key in found}, abs=1e-3)


def test_a_part_of_a_large_collection_stands_in_for_it(species, tmp_path, monkeypatch):
  monkeypatch.setattr(space, "SAMPLE", 64)
  teach(species).export("model", tmp_path / "part")
  (home,) = model_files.load(tmp_path / "part").homes
  assert len(home.levels["views"].records["event"]) < 96 < len(species)
  found = world.scores(opened(species, tmp_path / "part"), "dhole")
  assert found == pytest.approx(world.scores(species, "dhole"), abs=0.01)


def test_answers_travel_and_no_category_that_was_left_out_is_named(species, tmp_path):
  species.answer([digest for digest, _ in species.photos(0, 2, "k0-")], ["dhole"])
  species.answer([digest for digest, _ in species.photos(0, 2, "m0-")], ["secretary bird"])
  species.export("model", model := tmp_path / "saved", "dhole")
  assert "secretary" not in (model / "model/manifest.json").read_text()
  abroad = opened(built(tmp_path, species=["k0", "k1", "m0"], numbers=[10, 11]), model)
  assert world.species_of(abroad.search("dhole", top=2).hits) == ["k0"] * 2


def test_a_mark_that_is_also_in_the_index_counts_once_and_the_index_wins(species, model):
  (mark,) = world.mark(teach(species), "dhole", "wrong", "c0")
  species.change(mark.id, verdict="similar")
  expected = world.scores(species, "dhole")
  assert world.scores(opened(species, model), "dhole") == pytest.approx(expected, abs=1e-3)


def test_further_marks_refine_it_and_travel_on(abroad, model, tmp_path):
  def lead(index):
    scores = world.scores(index, "dhole")
    return scores["d2-13.png", world.FRAME] - scores["d3-13.png", world.FRAME]

  before = lead(abroad)
  world.mark(abroad, "dhole", "right", "d2", 3)
  assert lead(abroad) > before + 1
  assert abroad.query("dhole") == DHOLE
  done = abroad.export("model", model)
  assert (done.boxes, done.kept) == (10, ())
  (tmp_path / "third").mkdir()
  third = opened(built(tmp_path / "third", species=["d2", "d3"], numbers=[13]), model)
  assert lead(third) == pytest.approx(lead(abroad), abs=1e-3)


def test_its_categories_and_those_of_the_index_are_searched_and_exported_together(abroad, tmp_path):
  abroad.ask(cs.Query("d1"))
  abroad.export("model", tmp_path / "both")
  both = opened(abroad, tmp_path / "both")
  assert len(both.model.homes) == 2
  for index in (abroad, both):
    rankings = index.search_all([cs.Query("d1"), DHOLE, cs.Query("d2")], top=1)
    assert [world.species_of(each.hits) for each in rankings] == [["d1"], ["c0"], ["d2"]]


def test_it_can_be_reworded_renamed_and_forgotten(abroad, model):
  abroad.rename("dhole", "wild dog")
  for index in (abroad, opened(abroad, model)):
    assert index.queries() == [cs.Query("wild dog", like="c1")]
    assert world.species_of(index.search("wild dog", top=4).hits) == ["c0"] * 4
  abroad.ask(cs.Query("wild dog"))
  assert abroad.queries() == [cs.Query("wild dog")]
  abroad.forget("wild dog")
  assert abroad.queries() == []


@pytest.mark.parametrize("format", ["coco", "csv", "megadetector"])
def test_a_model_alone_confirms_nothing_but_it_predicts(abroad, format, tmp_path):
  world.mark(abroad, "d1", "right", "d1")
  with pytest.raises(cs.InputError, match="No box has been marked right"):
    abroad.export(format, tmp_path / "out", "dhole")
  done = abroad.export(format, tmp_path / "out", "dhole", predicted=True)
  assert done.boxes == 0 < done.predicted


def test_an_earlier_model_that_knows_more_is_kept(species, model):
  species.ask(cs.Query("dhole"))
  (kept,) = species.export("model", model).kept
  assert len(model_files.load(kept).marks["dhole"]) == 7
  assert not model_files.load(model).marks


def test_boxes_travel_and_an_index_can_be_made_for_a_model(scenes, tmp_path):
  for hit, verdict in zip(scenes.search("cat", top=3).hits, ["right", "wrong"], strict=False):
    scenes.mark("cat", hit.digest, hit.box, verdict)
  scenes.export("model", model := tmp_path / "saved")
  for number in range(20, 24):
    draw(tmp_path / f"photos/{number}.png", number)
  whole = cs.Index.build(tmp_path / "photos", tmp_path / "new.index", preset="whole")
  with pytest.raises(cs.InputError, match=r"preset default.*preset whole.*index --data=.*--model="):
    cs.Index(whole.path, model=model)
  found = world.scores(cs.Index.build(whole.root, whole.path, model=model), "cat")
  at_home = world.scores(scenes, "cat", keep_confirmed=True)
  assert len(shared := found.keys() & at_home.keys()) > 6
  assert [found[k] for k in shared] == pytest.approx([at_home[k] for k in shared], abs=0.05)


def test_a_model_of_whole_photographs_works_on_an_index_with_boxes(scenes, tmp_path):
  whole = cs.Index.build(scenes.root, tmp_path / "whole.index", preset="whole")
  whole.ask(cs.Query("cat"))
  whole.export("model", model := tmp_path / "saved")
  more = cs.Index.build(scenes.root, scenes.path, model=model)
  assert more.networks.columns == scenes.networks.columns
  found = {hit.digest: hit.score for hit in more.search("cat", top=99).hits}
  gains = [found[hit.digest] - hit.score for hit in whole.search("cat", top=99).hits]
  assert min(gains) == pytest.approx(0, abs=1e-3)  # A crop can only add.


def test_another_network_of_the_user_is_refused_by_name(model, tmp_path):
  photos = world.save(tmp_path / "photos", ["a0"])
  other = cs.Index.build(photos, tmp_path / "other.index", preset="whole", encoder=Colours())
  with pytest.raises(cs.InputError, match=r"\(made up\).*\(colours\).*encoder="):
    cs.Index(other.path, model=model)
  both = cs.Index.build(photos, other.path, encoder=world.Network(), model=model)
  assert len(both.networks.columns) == 2
  assert len(both.search("dhole").hits) == world.EACH


def test_any_damage_gets_one_message(abroad, model):
  files = [f for f in (model / "model").rglob("*") if f.is_file() and f.name[0] in ".m0"]
  assert len(files) > 10
  for file in files:
    file.write_bytes((content := file.read_bytes())[:-9])
    with pytest.raises(cs.InputError, match="is damaged or incomplete"):
      opened(abroad, model)
    file.write_bytes(content)
  (model / "model/manifest.json").unlink()
  with pytest.raises(cs.InputError, match="is damaged or incomplete"):
    opened(abroad, model)


def test_what_is_no_model_of_this_version_is_refused(abroad, model, tmp_path):
  arrays.write(tmp_path / "run/checkpoint", {"table": []}, {})
  arrays.write(tmp_path / "later", {"format": model_files.FORMAT, "version": 99}, {})
  for name, expected in [
    ("absent", "no model at"),
    ("photos", "no model at"),
    ("run/checkpoint", "checkpoint of a `run`"),
    ("later", "Upgrade"),
  ]:
    with pytest.raises(cs.InputError, match=expected):
      opened(abroad, tmp_path / name)


def test_nothing_is_written_where_nothing_was_taught(species, tmp_path):
  with pytest.raises(cs.InputError, match="no category yet"):
    species.export("model", tmp_path / "saved")
  species.ask(cs.Query("part 7", use_name=False))
  with pytest.raises(cs.InputError, match="nothing to go on"):
    species.export("model", tmp_path / "saved")
  with pytest.raises(cs.InputError, match="no filter"):
    species.export("model", tmp_path / "saved", where=cs.Filter(folder="a"))
  assert not (tmp_path / "saved").exists()


@pytest.mark.parametrize("version", range(1, model_files.FORMAT_VERSION + 1))
def test_a_model_that_was_written_once_still_works(version, tmp_path):
  kept = Path(make.__file__).with_name(f"model{version}")
  assert json.loads((kept / "manifest.json").read_text())["metadata"]["version"] == version
  index = cs.Index(make.indexed(tmp_path, seed=1).path, encoder=make.Network(), model=kept)
  assert index.queries() == [make.QUERY]
  verdicts = [mark.verdict for mark in index.model.carried(make.QUERY.category, [])]
  assert verdicts == ["right"] * 3 + ["similar"] * 3 + ["wrong"] * 3
  hits = index.search(make.QUERY.category, top=6).hits
  assert {hit.photo.id.partition("-")[0] for hit in hits} == {"red"}
