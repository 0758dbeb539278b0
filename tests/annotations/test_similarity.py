import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from comparative_sim.annotations import similarity
from comparative_sim.annotations.similarity import CategoryLikes, Likeness
from comparative_sim.errors import InputError

KNOWN = {"leopard": 9, "House Cat": 9, "zebra": 9, "café": 9, "bed, double": 9, "okapi": 0}
SERVAL = (CategoryLikes("serval", {"general": Likeness(("leopard", "House Cat"))}),)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
  return tmp_path_factory.mktemp("similarity") / "similar.csv"


@pytest.fixture(scope="module")
def read(path):
  def read_text(text, aliases=None):
    path.write_text(text, "utf-8")
    return similarity.read(path, KNOWN, aliases)

  return read_text


@pytest.mark.parametrize(
  "text",
  [
    "category,similar\nserval,leopard; house cat\n",
    'category,similar\nserval,"leopard, house cat,"\n',
    'category,similar\nserval,"leopard\nhouse cat"\n',
    "category;similar\nserval;leopard, house cat\n",
    "category,similar\nserval,leopard\uff1bhouse cat\n",
    "category,similar\nserval,leopard\nSERVAL,house cat\nserval,Leopard\n",
    "similar,aspect,category\n LEOPARD | house\u00a0 cat ,General.,serval\n",
  ],
)
def test_names_may_be_listed_in_any_usual_way(read, text):
  assert read(text) == SERVAL


def test_every_column_is_read(read):
  table = read(
    "category,aspect,similar,dissimilar,type,description\n"
    "OKAPI,,zebra,leopard,Near Synonymous.,A forest  giraffe\n"
    "zebra,,,,,\n"
    "okapi,Striped,zebra,,,Striped legs\n"
  )
  aspects = {"general": Likeness(("zebra",), ("leopard",)), "striped": Likeness(("zebra",))}
  assert table == (
    CategoryLikes("okapi", aspects, "near synonymous", "A forest giraffe; Striped legs"),
    CategoryLikes("zebra", {}),
  )


def test_a_known_name_may_hold_a_separator_or_another_unicode_form(read):
  [cot] = read('category,similar\ncot,"zebra, Bed,double, cafe\u0301"\n')
  assert cot.aspects["general"].similar == ("zebra", "bed, double", "café")


def test_aliases_apply_to_categories_and_similar_names(read):
  aliases = {"Tierboskat": "serval", "moggy": "house cat"}
  assert read("category,similar\ntierboskat,leopard; Moggy\n", aliases) == SERVAL


def test_all_bad_rows_are_reported_at_once(read):
  rows = {
    "serval,leopadr,": "'leopadr' is not a name in the training data. "
    "The nearest known names are 'leopard'",
    "zebra,Zebra,": "'zebra' is said to be like itself",
    "giraffe,okapi,": "'okapi' has no training regions",
    "lynx,leopard,leopard": "'leopard' is both similar and dissimilar",
    "puma,leopard,okapi": "no name dissimilar to 'puma' has training regions",
    "yeti,,": "'yeti' has no training regions and no similar names",
    ",zebra,": "the category is empty",
  }
  with pytest.raises(InputError, match=r"similar\.csv has several problems") as error:
    read("\n".join(["category,similar,dissimilar", "tiger,zebra,", *rows]))
  lines = str(error.value).splitlines()[1:]
  for number, (line, message) in enumerate(zip(lines, rows.values(), strict=True), 3):
    assert line.startswith(f"  row {number}: {message}")


def test_the_wrong_table_gets_a_bounded_message(read):
  with pytest.raises(InputError, match="The rest were not checked") as error:
    read("category,similar\n" + "a,b\n" * 5000)
  assert str(error.value).count("\n") < 600


def test_a_table_with_no_rows_is_refused(read):
  with pytest.raises(InputError, match="lists no category"):
    read("category,similar\n")


@pytest.mark.parametrize(
  ("rows", "warning"),
  [
    ("leopards,,zebra,", "without examples. Did you mean 'leopard'?"),
    ("serval,textur,leopard,\nlynx,textur,leopard,", "Did you mean 'texture'?"),
    ("serval,,leopard,house cat", "'house cat' is in the column 'type'"),
    ("serval,,leopard,different\nserval,,zebra,synonymous", "The first, 'different', is used"),
  ],
)
def test_a_likely_slip_gets_one_warning(read, caplog, rows, warning):
  read("category,aspect,similar,type\n" + rows)
  [message] = caplog.messages
  assert warning in message


@pytest.mark.parametrize(
  "like",
  [
    ["leopard", "house cat"],
    "leopard; house cat",
    np.array(["leopard", "house cat"]),
    {"General": ("leopard", "house cat")},
  ],
)
def test_a_mapping_gives_the_same_table_as_a_file(like):
  assert similarity.from_mapping({"serval": like}, KNOWN) == SERVAL


def test_a_mapping_takes_numbers_and_sets_and_keeps_the_callers_spelling():
  known = {"1": 5, "2": 5, "cat": 5}
  assert similarity.from_mapping({7: np.int64(1), "CAT": {2, 1}}, known, {7: np.array(2)}) == (
    CategoryLikes("7", {"general": Likeness(("1",), ("2",))}),
    CategoryLikes("CAT", {"general": Likeness(("1", "2"))}),
  )


@pytest.mark.parametrize(
  ("similar", "dissimilar", "message"),
  [
    (["serval"], None, "`similar` must map categories to names"),
    ({}, None, "lists no category"),
    ({"serval": {"shape": ["lepard"]}}, None, r"similar\['serval'\]\['shape'\]: 'lepard' is not"),
    ({"serval": "leopard"}, {"servl": "zebra"}, r"dissimilar\['servl'\] is not a key.*'serval'"),
  ],
)
def test_a_bad_mapping_names_the_entry(similar, dissimilar, message):
  with pytest.raises(InputError, match=message):
    similarity.from_mapping(similar, KNOWN, dissimilar)


@st.composite
def likenesses(draw):
  shuffled = tuple(draw(st.permutations([name for name in KNOWN if KNOWN[name]])))
  cut = draw(st.integers(1, 3))
  return Likeness(shuffled[:cut], shuffled[cut : cut + draw(st.integers(0, 2))])


CATEGORIES = st.builds(
  CategoryLikes,
  st.sampled_from(["serval", "okapi", "=cmd", 'a "b", c', "猫", "-1"]),
  st.dictionaries(st.sampled_from(["general", "shape", "striped"]), likenesses(), min_size=1),
  st.sampled_from(["", "very different"]),
  st.sampled_from(["", "Tall; thin, too", "+ spots"]),
)


@given(st.lists(CATEGORIES, min_size=1, unique_by=lambda category: category.name).map(tuple))
def test_a_written_table_is_read_back(path, table):
  similarity.write(table, path)
  assert similarity.read(path, KNOWN) == table


PIECES = [*KNOWN, "serval", "shape", ",", ",", ";", "\n", '"', " ", ".", "\t", "\r", "="]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=12), st.integers(0, 2))
def test_a_damaged_table_is_refused_or_sound(read, pieces, place):
  parts = ["category,similar,dissimilar,aspect\nlynx,leopard", "\nokapi,zebra", "\n"]
  parts[place] += "".join(pieces)
  try:
    table = read("".join(parts))
  except InputError as error:
    assert "similar.csv" in str(error)
    return
  for category in table:
    assert category.name
    for likeness in category.aspects.values():
      assert all(KNOWN[name] for name in likeness.similar)
      assert not {category.name, *likeness.dissimilar} & set(likeness.similar)


def test_the_nyu_table_matches_a_plain_reading(real_data):
  path = real_data / "nyu" / "similar.csv"
  rows = csv.DictReader(path.read_text().splitlines())
  expected = {(row["category"], row["aspect"]): tuple(row["similar"].split("; ")) for row in rows}
  table = similarity.read(path, {name: 1 for listed in expected.values() for name in listed})
  assert len(table) == 225
  assert {(c.name, a): like.similar for c in table for a, like in c.aspects.items()} == expected


def test_a_data_frame_reads_as_its_file_does(tmp_path):
  (path := tmp_path / "a.csv").write_text("Category,similar,dissimilar\nserval,7; cat,\nlynx,cat,7")
  known = {"cat": 1, "7": 1}
  expected = similarity.read(path, known)
  assert similarity.read(pd.read_csv(path), known) == expected
  assert similarity.read(pd.read_csv(path, index_col=0), known) == expected
  assert similarity.read(pd.read_csv(path).assign(similar=[[7, "cat"], ["cat"]]), known) == expected
  with pytest.raises(InputError, match=r"needs the columns 'category' and 'similar'.* has 'like'"):
    similarity.read(pd.DataFrame({"like": ["cat"]}), known)


def test_without_known_names_any_words_will_do(tmp_path, caplog):
  (path := tmp_path / "a.csv").write_text(
    "category,similar\nserval,a spotted cat\nlynx,\nlinx,Serval"
  )
  assert similarity.read(path) == (
    CategoryLikes("serval", {"general": Likeness(("a spotted cat",))}),
    CategoryLikes("lynx", {}),
    CategoryLikes("linx", {"general": Likeness(("serval",))}),
  )
  assert not caplog.messages
  path.write_text("category,similar,dissimilar\nserval,cat,Cat")
  with pytest.raises(InputError, match="both similar and dissimilar"):
    similarity.read(path)


@pytest.mark.parametrize(
  "nothing", ["N/A", "n/a", "NA", "-", "\u2014", "none", "None.", "?", "nan"]
)
def test_a_way_to_write_nothing_is_not_a_like(path, nothing):
  header = "category,similar,dissimilar,aspect,type,description"
  path.write_text(f"{header}\nlynx{f',{nothing}' * 5}\nserval,cat; {nothing},,{nothing}", "utf-8")
  serval = CategoryLikes("serval", {"general": Likeness(("cat",))})
  assert similarity.read(path) == (CategoryLikes("lynx", {}), serval)
  assert similarity.read(path, {"cat": 1, "lynx": 1}) == (CategoryLikes("lynx", {}), serval)


def test_a_name_of_the_data_is_a_like_however_it_is_spelled(path):
  path.write_text("category,similar\nserval,none")
  assert similarity.read(path, {"None": 1})[0].aspects == {"general": Likeness(("None",))}


@pytest.mark.parametrize(
  "text",
  [
    "red fox\nroe deer, buck\nlabel\n",
    '\ufeffred fox,,\r\n"roe deer, buck",,\r\n,,\r\nlabel,,',
    "red fox;\nroe deer, buck;\nlabel;\nRed Fox;",
    "Species\nred fox\nroe deer, buck\nSpecies\nlabel",
    "Our survey, 2026\n\nCommon name\nred fox\nroe deer, buck\nlabel",
    "# seen so far\nMammals:\n- red fox\n- roe deer, buck\n\nOthers:\n1. label",
    '"","x"\n"1","red fox"\n"2","roe deer, buck"\n"3","label"',
    ',0\n0,red fox\n1,"roe deer, buck"\n2,label',
    "Latin;common_name\nVulpes;red fox\nCapreolus;roe deer, buck\n;label",
  ],
)
def test_a_plain_list_of_names_is_a_table(path, text):
  path.write_text(text, "utf-8", newline="")
  expected = tuple(CategoryLikes(name, {}) for name in ("red fox", "roe deer, buck", "label"))
  assert similarity.read(path) == expected


@pytest.mark.parametrize(
  ("text", "message"),
  [
    ("serval,leopard\nlynx\n", "row 1 has several cells"),
    ("lynx\nserval\tleopard\n", "row 2 has several cells"),
    ("fox, badger, hare", "one name a line"),
    ("category,like\nserval,leopard", "no header row with the columns 'category' and 'similar'"),
    ("category,simlar\nserval,leopard", "Name it 'similar'"),
    ("image,name\na.jpg,serval", "no header row"),
    ("species\n", "lists no category"),
  ],
)
def test_likes_are_never_lost_by_taking_a_table_for_a_list(path, text, message):
  path.write_text(text)
  with pytest.raises(InputError, match=message):
    similarity.read(path)
