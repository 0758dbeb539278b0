"""Which photographs a table of tags means, and which of its rows are finds."""

import shutil

import pytest

import comparative_sim as cs
from comparative_sim.annotations import reading
from comparative_sim.index import truth
from comparative_sim.search import example_reader
from tests import clips
from tests.search import world

NAMES = ["north/cat_001.png", "north/cat_002.png", "north/cat_003.png", "south/DCIM/cat_003.png"]


def build(folder, names):
  for number, name in enumerate(names):
    (folder / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
    world.picture("a0", number).save(folder / "photos" / name)
  return cs.Index.build(
    folder / "photos", folder / "index", preset="whole", encoder=world.Network()
  )


@pytest.fixture(scope="module")
def index(tmp_path_factory):
  return build(tmp_path_factory.mktemp("sites"), NAMES)


def found(index, text):
  """Returns the photographs of each name."""
  (path := index.path.with_name("truth.csv")).write_text(text)
  snapshot = index.snapshot()
  ids = {each.number: each.photo.id for each in snapshot.photographs(range(len(snapshot)))}
  objects = truth.read(index, reading.DataSpec(path)).objects
  return {name: sorted(ids[number] for number in each) for name, each in objects.items()}


@pytest.mark.parametrize(
  ("column", "yes", "no"),
  [
    ("count", "2", "0"),
    ("Count", "", "0.0"),
    ("count", "1.00E+00", "0.00E+00"),
    ("individualCount", "10", "0"),
    ("present", "yes", "no"),
    ("Present?", "TRUE", "FALSE"),
    ("present", "x", ""),
    ("presence", "present", "Absent"),
    ("detected", "1", "0"),
  ],
)
def test_what_is_said_to_be_absent_is_no_find(index, column, yes, no):
  text = f"image,species,{column}\n{NAMES[0]},cat,{yes}\n{NAMES[1]},cat,{no}\n"
  assert found(index, text) == {"cat": NAMES[:1]}


@pytest.mark.parametrize("cells", ["present,,", "found,by Ann,by Bo", "number,0,1"])
def test_a_column_that_says_neither_takes_nothing_away(index, cells):
  text = "image,species,{}\nnorth/cat_001.png,cat,{}\nnorth/cat_002.png,cat,{}"
  assert found(index, text.format(*cells.split(","))) == {"cat": NAMES[:2]}


def test_a_word_that_may_mean_no_is_reported(index, caplog):
  text = f"image,species,present\n{NAMES[0]},cat,yes\n{NAMES[1]},cat,nee\n"
  assert found(index, text) == {"cat": NAMES[:1]}
  assert "row 3: 'nee' stands where yes or no should" in caplog.text


LABELS = f"""image,category,probability,decision,source,time,camera,event
{NAMES[0]},a;b,1,yes,mark,,,1
{NAMES[1]},a;b,0,no,mark,,,2
{NAMES[2]},a;b,0.9900,yes,model,,,3
"""
BEST = f"""image,category,probability,source,time,camera,event
{NAMES[0]},a;b,1,mark,,,1
{NAMES[1]},empty,1,mark,,,2
{NAMES[2]},a;b,0.9900,model,,,3
{NAMES[3]},unknown,0.6000,model,,,4
"""


@pytest.mark.parametrize("text", [LABELS, BEST], ids=["labels", "best"])
def test_of_our_own_tables_only_what_was_confirmed_counts(index, text):
  assert found(index, text) == {"a;b": NAMES[:1]}
  spec = reading.DataSpec(index.path.with_name("truth.csv"), images=index.root)
  (example,) = example_reader.read(spec, ["a;b"])
  assert example.photo.path == index.root / NAMES[0]
  with pytest.raises(cs.InputError, match="only the model's predictions"):
    found(index, text.replace(",mark,", ",model,"))


@pytest.mark.parametrize(
  ("stated", "expected"),
  [
    ("other_site/cat_001.png", []),
    ("south/DCIM/cat_001.png", []),
    (r"D:\cards\other_site\cat_001.png", []),
    ("west/DCIM/cat_003.png", []),
    ("cat_001.png", NAMES[:1]),
    ("images/cat_001.png", NAMES[:1]),
    (r"D:\cards\North\CAT_001.JPG", NAMES[:1]),
    ("south/cat_003.png", NAMES[3:]),
  ],
)
def test_a_namesake_from_another_site_is_another_photograph(index, stated, expected):
  text = f"image,name\n{NAMES[1]},dog\n{stated},cat\n"
  assert found(index, text).get("cat", []) == expected


def table(*rows):
  return "\n".join(["image,name", *rows])


def test_in_one_folder_another_site_is_told_from_a_new_name(tmp_path):
  index = build(tmp_path / "north", ["1.png", "2.png"])
  for _ in ("with the photographs", "and without"):
    assert found(index, table("old/1.png,cat", "old/2.png,cat")) == {"cat": ["1.png", "2.png"]}
    assert found(index, table("north/1.png,cat", "south/2.png,cat")) == {"cat": ["1.png"]}
    with pytest.raises(cs.InputError, match="such as east/1"):
      found(index, table("east/1.png,cat", "west/1.png,dog"))
    shutil.rmtree(index.root, ignore_errors=True)


def test_photographs_that_are_out_of_reach_are_matched_by_their_folders(tmp_path):
  index = build(tmp_path, NAMES)
  shutil.rmtree(index.root)
  text = table(f"{NAMES[2]},cat", f"{NAMES[3]},dog", "other_site/cat_001.png,cat")
  assert found(index, text) == {"cat": NAMES[2:3], "dog": NAMES[3:]}


def test_a_second_folder_is_found_by_the_names_that_the_index_gives(tmp_path):
  build(tmp_path, ["1.png", "2.png"])
  (second := tmp_path / "card2").mkdir()
  world.picture("b0").save(second / "1.png")
  index = cs.Index.build(second, tmp_path / "index", encoder=world.Network())
  assert found(index, table("2.png,cat", "card2/1.png,dog")) == {
    "cat": ["2.png"],
    "dog": ["card2/1.png"],
  }


def test_a_clip_s_tag_is_on_each_of_its_frames(tmp_path):
  (tmp_path / "photos").mkdir()
  clips.write(tmp_path / "photos/1.avi", clips.walk(30))
  index = build(tmp_path, ["1.png"])
  frames = ["1.avi"] * (len(index) - 1)
  assert frames[1:]
  assert found(index, table("1.avi,cat", "1.png,dog")) == {"cat": frames, "dog": ["1.png"]}
