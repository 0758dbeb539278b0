"""`Index.label` on made-up species."""

import csv
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image

import comparative_sim as cs
from comparative_sim.annotations import sheets
from tests.search import world

pytestmark = pytest.mark.skip(reason="These wait for the one learner.")


def teach(index, category="a0", species="a0"):
  world.mark(index, category, "right", species, 3)
  for relative in ("a1", "a2", "a3"):
    world.mark(index, category, "wrong", relative, 2)


def by_name(labels, field="decisions", category=0):
  values = getattr(labels.categories[category], field)
  return {each.photo.id: value for each, value in zip(labels.photographs, values, strict=True)}


def named(labels, decision):
  return [name for name, each in by_name(labels).items() if each == decision]


def table(folder):
  with (folder / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
    return list(csv.DictReader(file))


def build(photos, path, **keywords):
  return cs.Index.build(photos, path, encoder=world.Network(), **(keywords or {"preset": "whole"}))


def test_a_few_marks_decide_the_collection(species):
  teach(species)
  labels = species.label()
  assert named(labels, "yes") == [f"a0-{n}.png" for n in range(world.EACH)]
  assert len(named(labels, "no")) > 0.95 * len(species)
  assert sum(by_name(labels, "is_marked").values()) == 9


def test_a_mark_overrides_the_model(species, tmp_path):
  teach(species)
  species.mark("a0", species.photos(5, 1, "a0-")[0][0], world.FRAME, "similar")
  world.mark(species, "a0", "right", "k2")
  species.label(out=tmp_path / "out", config={"label.recall": 0})
  rows = {row["image"]: list(row.values())[2:5] for row in table(tmp_path / "out")}
  assert (rows["a0-5.png"], rows["k2-0.png"]) == (["0", "no", "mark"], ["1", "yes", "mark"])
  by_model = [float(row[0]) for row in rows.values() if row[2] == "model"]
  assert len(by_model) == len(species) - 11
  assert min(by_model) > 0 and max(by_model) < 1


def test_words_alone_decide_nothing(species):
  species.ask(cs.Query("a0"))
  species.ask(cs.Query("part 7", use_name=False))
  worded, bare = species.label().categories
  for each in (worded, bare):
    assert set(each.decisions) == {"unsure"}
    assert np.isnan(each.probabilities).all() and each.count.estimate is None
  assert "Mark two" in worded.advice and "nothing to go on" in bare.advice
  with pytest.raises(cs.InputError, match="nothing to go on"):
    species.label("part 7")


@pytest.mark.parametrize("seed", range(3))
def test_a_category_that_the_networks_cannot_see_gets_no_yes(species, seed):
  """As for a toaster in a room: the verdicts have nothing to do with the vectors."""
  photos = species.photos(0, len(species))
  for place, number in enumerate(np.random.default_rng(seed).permutation(len(photos))[:24]):
    species.mark(world.UNKNOWN, photos[number][0], world.FRAME, "right" if place < 6 else "wrong")
  (labelled,) = species.label().categories
  assert set(labelled.decisions[~labelled.is_marked]) == {"unsure"}


def test_a_model_that_overlooks_many_finds_says_yes_but_never_no(species):
  world.mark(species, world.UNKNOWN, "right", "a0", 5)
  teach(species, world.UNKNOWN)
  world.mark(species, world.UNKNOWN, "right", "b0", 4)
  for odd in "cdefghi":
    world.mark(species, world.UNKNOWN, "right", f"{odd}0")
  labels = species.label()
  (labelled,) = labels.categories
  assert set(labelled.decisions[~labelled.is_marked]) == {"yes", "unsure"}
  assert by_name(labels)["a0-5.png"] == "yes" and "would have found only" in labelled.advice


def test_one_find_gives_a_yes_only_if_the_name_agrees(species):
  for category, name in (("a0", "a0"), ("k1", "b0")):
    world.mark(species, category, "right", name)
    world.mark(species, category, "wrong", f"{name[0]}1", 4)
  agreeing, other = (set(c.decisions[~c.is_marked]) for c in species.label().categories)
  assert (agreeing, other) == ({"yes", "unsure"}, {"unsure"})


def test_right_marks_alone_do_not_show_where_a_category_ends(species):
  world.mark(species, "a0", "right", "a0", 2)
  (labelled,) = species.label().categories
  assert (labelled.decisions == "unsure").sum() == len(species) - 2
  assert "4 more wrong hits" in labelled.advice


def test_the_weights_of_the_search_do_not_matter(species):
  teach(species)
  other = {"search.view_weight": 2.0, "search.views.margin": 3.0, "search.views.typical": -3.0}
  usual, changed = (species.label(config=each).categories[0] for each in (None, other))
  np.testing.assert_allclose(usual.probabilities, changed.probabilities, atol=2e-4)


def test_a_model_decides_elsewhere_as_at_home_and_finds_no_absent_species(species, tmp_path):
  teach(species)
  species.export("model", model := tmp_path / "model")
  at_home = by_name(species.label(), "probabilities")
  photos = world.save(tmp_path / "new", ["a0", "a1", "b0"], [4, 7, 8])
  labels = build(photos, tmp_path / "with.index", model=model).label()
  assert named(labels, "yes") == ["a0-4.png", "a0-7.png", "a0-8.png"]
  for name in ("a0-4.png", "a1-4.png", "b0-4.png"):
    assert by_name(labels, "probabilities")[name] == pytest.approx(at_home[name], abs=2e-4)

  for path in photos.glob("a0-*"):
    path.unlink()
  assert named(build(photos, tmp_path / "without.index", model=model).label(), "yes") == []


@pytest.fixture
def trap(tmp_path):
  """A burst of three frames of each of some species, a day apart. The last has no date."""
  (tmp_path / "trap").mkdir()
  for day, name in enumerate(["a0", "a1", "a0", "a2", "a3", "b0", "a0", "c0"], 1):
    for frame in range(3):
      exif = Image.Exif()
      if name != "c0":
        exif[ExifTags.Base.Model] = "Trap"
        time = f"2024:03:{day:02} 21:30:{frame:02}"
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = time
      world.picture(name, 3 * day + frame).save(tmp_path / f"trap/{day}-{frame}.png", exif=exif)
  return build(tmp_path / "trap", tmp_path / "trap.index")


def test_every_frame_has_its_row_and_events_are_counted(trap, tmp_path):
  for day in range(1, 7):
    for digest, _ in trap.photos(0, 3, f"{day}-"):
      trap.mark("a0", digest, world.FRAME, "right" if day in (1, 3) else "wrong")
  count = trap.label(out=tmp_path / "out").categories[0].count
  rows = table(tmp_path / "out")
  assert ",".join(rows[0]) == "image,category,probability,decision,source,time,camera,event"
  assert (len(rows), rows[1]["time"], rows[1]["camera"]) == (24, "2024-03-01 21:30:01", "Trap")
  assert len({row["event"] for row in rows}) == 7 + 3
  assert (count.confirmed, count.confirmed_events) == (6, 2)
  assert (count.estimate, count.estimate_events) == (9, 3)

  labels = trap.label(where=cs.Filter(after="2024-03-03", before="2024-03-05"))
  assert list(by_name(labels)) == [f"{day}-{frame}.png" for day in (3, 4) for frame in range(3)]
  assert labels.categories[0].count[:6] == (3, 1, 0, 3, 3, 3)
  assert labels.notes == ["Left out by the dates: 3 photographs with no time."]


def test_a_model_remembers_which_marks_were_one_burst(trap, tmp_path):
  for digest, photo in trap.photos(0, 6):
    trap.mark("a0", digest, world.FRAME, "right" if photo.id[0] == "1" else "wrong")
  trap.export("model", tmp_path / "model")
  abroad = build(world.save(tmp_path / "new", ["a0"]), tmp_path / "i", model=tmp_path / "model")
  assert abroad.label().categories[0].advice == trap.label().categories[0].advice != ""


@pytest.mark.parametrize("name", ["=cmd()", 'a,"b', "x;=1+1", "sérval", "plain"])
def test_names_stay_text(name, tmp_path):
  photos = world.save(tmp_path / "photos", ["a0"], [0])
  shutil.move(photos / "a0-0.png", photos / f"{name}.png")
  index = build(photos, tmp_path / "my.index")
  index.mark(name, index.photos()[0][0], world.FRAME, "right")
  index.label(out=tmp_path / "out")
  (row,) = table(tmp_path / "out")
  assert row["category"] == "'" * name.startswith("=") + name
  assert sheets.read_rows(tmp_path / "out/labels.csv")[1].cells[:2] == (f"{name}.png", name)


def test_an_edited_table_is_not_replaced(species, tmp_path):
  teach(species)
  species.label(out=tmp_path / "out")
  species.label(out=tmp_path / "out")
  (tmp_path / "out/labels.csv").write_text("mine")
  with pytest.raises(cs.InputError, match=r"labels\.csv"):
    species.label(out=tmp_path / "out")
  assert (tmp_path / "out/labels.csv").read_text() == "mine"


def test_bad_requests(species, tmp_path):
  with pytest.raises(cs.InputError, match="no category to label"):
    species.label(out=tmp_path / "out")
  teach(species, "serval")
  with pytest.raises(cs.InputError, match=r"no category 'servl'.*serval"):
    species.label("servl")
  with pytest.raises(cs.InputError, match="folder 'north'"):
    species.label(where=cs.Filter(folder="north"))
  with pytest.raises(cs.InputError, match=r"label\.no.*label\.yes"):
    species.label(config={"label.no": 0.9})
  assert not (tmp_path / "out").exists()
