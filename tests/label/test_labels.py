"""`Index.label` on made-up species."""

import csv
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image

import comparative_sim as cs
from comparative_sim.annotations import sheets
from tests.search import world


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
  species.label(out=tmp_path / "out")
  rows = {row["image"]: list(row.values())[2:5] for row in table(tmp_path / "out")}
  assert (rows["a0-5.png"], rows["k2-0.png"]) == (["0", "no", "mark"], ["1", "yes", "mark"])
  by_model = [float(row[0]) for row in rows.values() if row[2] == "model"]
  assert len(by_model) == len(species) - 11
  assert min(by_model) > 0 and max(by_model) < 1


def test_a_wrong_box_does_not_decide_its_photograph(scenes):
  right, wrong, *_ = scenes.search("serval", top=9, by_event=True).hits
  scenes.mark("serval", right.digest, right.box, "right")
  scenes.mark("serval", wrong.digest, (0, 0, 9, 9), "wrong")
  labels = scenes.label()
  assert by_name(labels, "probabilities")[wrong.photo.id] != 0
  assert [name for name, is_marked in by_name(labels, "is_marked").items() if is_marked] == [
    right.photo.id
  ]


def test_a_category_with_nothing_to_go_on_is_left_unsure(species):
  species.ask(cs.Query("a0"))
  species.ask(cs.Query("part 7", use_name=False))
  labels = species.label()
  assert set(labels.categories[1].decisions) == {"unsure"}
  assert labels.categories[1].count.estimate is None
  assert "nothing to go on" in labels.categories[1].advice
  assert "part 7" not in labels.best.categories


@pytest.mark.parametrize("seed", range(3))
def test_a_category_that_the_networks_cannot_see_gets_no_yes(species, seed):
  """As for a toaster in a room: the verdicts have nothing to do with the vectors."""
  photos = species.photos(0, len(species))
  for place, number in enumerate(np.random.default_rng(seed).permutation(len(photos))[:24]):
    species.mark(world.UNKNOWN, photos[number][0], world.FRAME, "right" if place < 6 else "wrong")
  (labelled,) = species.label().categories
  assert set(labelled.decisions[~labelled.is_marked]) == {"unsure"}


def test_a_model_that_overlooks_finds_says_no_less_often(species):
  teach(species, world.UNKNOWN)
  world.mark(species, world.UNKNOWN, "right", "a0", 5)
  species.confirm([digest for digest, _ in species.photos(0, 4, "p0-")], world.UNKNOWN, False)
  before = species.label()
  for odd in "cde":
    world.mark(species, world.UNKNOWN, "right", f"{odd}0")
  after = species.label()
  assert by_name(after)["a0-5.png"] == "yes"
  assert len(named(after, "no")) < 0.6 * len(named(before, "no"))
  (labelled,) = after.categories
  assert ((labelled.probabilities < 0.05) == (labelled.decisions == "no")).all()


def test_right_marks_alone_give_a_count_and_a_reason_but_no_decision(species):
  world.mark(species, "a0", "right", "a0", 2)
  (labelled,) = species.label().categories
  assert (labelled.decisions == "unsure").sum() == len(species) - 2
  assert labelled.count.low <= world.EACH <= labelled.count.high
  assert "or do a check" in labelled.advice
  for hit in species.check("a0"):
    species.confirm(hit.digest, "a0", hit.photo.id.startswith("a0"))
  assert species.count("a0").advice == "" and named(species.label(), "no")


def test_a_model_decides_elsewhere_and_finds_no_absent_species(species, tmp_path):
  teach(species)
  species.export("model", model := tmp_path / "model")
  photos = world.save(tmp_path / "new", ["a0", "a1", "b0"], [4, 7, 8])
  labels = build(photos, tmp_path / "with.index", model=model).label()
  assert named(labels, "yes") == ["a0-4.png", "a0-7.png", "a0-8.png"]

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


@pytest.mark.parametrize("name", ["=cmd()", 'a,"b', "x;=1+1", "sérval"])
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
