"""Spellings, aliases and the list of names to drop."""

import numpy as np
import pytest

from comparative_sim import names
from comparative_sim.annotations import naming
from comparative_sim.errors import InputError
from tests.annotations.documents import labelme, shape
from tests.annotations.writers import save


@pytest.fixture(params=["photographs", "features"])
def final_names(request, tmp_path, read):
  """Returns the names that remain of the given ones. Each keyword is the text of a flag's file."""

  def final_names(*names, **texts):
    if request.param == "features":
      np.savez(path := tmp_path / "a.npz", features=np.eye(len(names)), names=names)
    else:
      path = save(tmp_path / "a.json", labelme(*(shape(label=name) for name in names)))
    flags = {flag: save(tmp_path / f"{flag}.csv", text) for flag, text in texts.items()}
    data = read(path, need_images=False, **flags)
    assert len(getattr(data, "features", data.index.names)) == len(data.index.names)
    return data.index.names.tolist()

  return final_names


def test_case_spaces_and_unicode_form_do_not_matter(final_names):
  assert final_names("Café table", "Café table", " cafe\u0301  TABLE ") == ["Café table"] * 3


def test_plurals_are_never_merged_unasked(final_names):
  assert final_names("chair", "chairs") == ["chair", "chairs"]


def test_aliases_are_followed_and_then_names_are_dropped(final_names):
  aliases = "alias,name\npedestrian walking,pedestrian\npedestrian,person\nblur,unknown"
  names = "Pedestrian  walking", "blur", "person", "wall", "car"
  assert final_names(*names, aliases=aliases, drop="Unknown\nwall") == ["person", "person", "car"]


def test_unused_entries_get_a_warning_and_dropping_all_is_refused(final_names, caplog):
  assert final_names("cat", drop="cta") == ["cat"]
  assert "not in the data: cta" in caplog.text
  with pytest.raises(InputError, match="every name"):
    final_names("cat", drop="cat")


@pytest.mark.parametrize(
  "text",
  [
    "Puss,cat\nhound,dog",
    "Clean-up\n\nName;Alias\ncat;Puss\ndog;hound",
    "name\tnew name\nPuss\tcat\nhound\tdog",
    "who,alias,name,why\n,Puss,cat,slang\nkim,hound,dog,",
  ],
)
def test_an_alias_table_is_read_as_people_save_it(tmp_path, text):
  assert naming.read_aliases(save(tmp_path / "a.csv", text)) == {"puss": "cat", "hound": "dog"}


@pytest.mark.parametrize(
  "text",
  [
    "Wall\nbed, double",
    'sep=,\nwall\n"bed, double"',
    'wall,too big\n# Later,\n"bed, double",',
    ";wall;too big\n;bed, double;",
    "wall\ttoo big\nbed, double",
  ],
)
def test_a_list_to_drop_is_read_as_people_save_it(tmp_path, text):
  assert naming.read_dropped(save(tmp_path / "a.csv", text)) == {"wall", "bed, double"}


@pytest.mark.parametrize(
  ("text", "message"),
  [
    ("a,b\nb,a", "circle"),
    ("alias,name\na,b\nA,c\nd,\ne,f,g", "row 3 gives 'A' a second name; row 4 is not.*; row 5"),
  ],
)
def test_a_contradictory_alias_table_is_refused(tmp_path, text, message):
  with pytest.raises(InputError, match=message):
    naming.read_aliases(save(tmp_path / "a.csv", text))


def test_likely_duplicates_are_pointed_out_and_real_neighbours_are_not():
  common = dict.fromkeys(["shelf", "window", "light switch", "person", "cap", "cup"], 9)
  rare = dict.fromkeys(["shelves", "widnow", "light-switch", "person 2"], 1)
  assert naming.suspects(common | rare) == [
    ("light-switch", "light switch", "punctuation"),
    ("person 2", "person", "numbered"),
    ("shelves", "shelf", "plural"),
    ("widnow", "window", "misspelling"),
  ]


def test_counted_nouns_get_their_plural():
  nouns = ["image", "category", "day", "box", "class", "match"]
  plurals = ["images", "categories", "days", "boxes", "classes", "matches"]
  assert [names.counted(1200, noun) for noun in nouns] == [f"1,200 {each}" for each in plurals]
  assert names.counted(1, "box") == "1 box"
