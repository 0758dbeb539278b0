import contextlib
import csv
import io
import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from comparative_sim.annotations import naming, sheets
from comparative_sim.errors import InputError

ROWS = [["category", "similar"], ["café table", "desk; stool, tall"], ["serval", "leopard"]]
RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]


def text(rows=ROWS, **options):
  stream = io.StringIO()
  csv.writer(stream, **options).writerows(rows)
  return stream.getvalue()


def workbook(*worksheets, hidden=0):
  book, stream = openpyxl.Workbook(), io.BytesIO()  # Its first sheet stays empty.
  for number, rows in enumerate(worksheets):
    sheet = book.create_sheet()
    sheet.sheet_state = "hidden" if number < hidden else "visible"
    for row in rows:
      sheet.append(row)
  book.save(stream)
  return stream.getvalue()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
  path = tmp_path_factory.mktemp("sheets") / "table.csv"

  def save(content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path

  return save


def read(path):
  return sheets.read_columns(path, ["category", "similar"], ["aspect"])


SAVED_AS = {
  "plain": text(),
  "semicolons": text(delimiter=";"),
  "tabs": text(delimiter="\t"),
  "bars": text(delimiter="|"),
  "all quoted": text(quoting=csv.QUOTE_ALL),
  "declared separator": "sep=;\r\n" + text(delimiter=";"),
  "Excel's CSV UTF-8": text().encode("utf-8-sig"),
  "Excel's Unicode text": text(delimiter="\t").encode("utf-16"),
  "Excel's CSV": text().encode("cp1252"),
  "Excel's Macintosh CSV": text(lineterminator="\r").encode("macroman"),
  "title": "Rare things; a draft; May\n\n" + text(),
  "titles that suggest another separator": "a;b\n" * 5 + text(quoting=csv.QUOTE_ALL),
  "empty rows": text([["", ""], ROWS[0], [], ROWS[1], [" ", ""], ROWS[2], []]),
  "empty columns": text([["", *row, "", ""] for row in ROWS]),
  "other order and case": text([[" SIMILAR", "Category: "], *(row[::-1] for row in ROWS[1:])]),
  "another column": text([[*row, note] for row, note in zip(ROWS, "abc", strict=True)]),
  "pasted from Markdown": f"```csv\n{text()}```",
  "joined files": text(ROWS[:2]) + text(ROWS[::2]),
  "spaces after commas": 'category, similar\ncafé table , "desk; stool, tall"\nserval, leopard',
  "workbook": workbook([["Notes"]], [["Title"], [], *ROWS]),
  "workbook with a hidden sheet": workbook(ROWS[:2], ROWS, hidden=1),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_is_saved(saved, form):
  assert [record.cells for record in read(saved(SAVED_AS[form]))] == RECORDS


def test_rows_are_numbered_as_in_a_spreadsheet(saved):
  rows = [["Title"], [], ROWS[0], ["a", "two\nlines"], [], ["b"]]
  for content in (text(rows), workbook(rows)):
    records = read(saved(content))
    assert [(r.number, r["similar"], r["aspect"]) for r in records] == [
      (4, "two\nlines", ""),
      (6, "", ""),
    ]


def test_a_legacy_encoding_and_ignored_columns_are_pointed_out(saved, caplog):
  caplog.set_level("INFO", "comparative_sim")
  read(saved("category,similar,notes\ncafé,bar\n".encode("cp1252")))
  assert "Western European" in caplog.text
  assert "ignoring the columns 'notes'" in caplog.text


@pytest.mark.parametrize(
  ("content", "message"),
  [
    ("", "It is empty"),
    ('"name","like"\n"a","b"\n', "no header row.*first row is 'name, like'"),
    ("category,similar\na,b,c\nd,e\nf,g,h\n", "row 2, 4: more cells"),
    ('category,similar\na,b\nc,"d\ne,f\n', "row 3: .*double quote"),
    ("category,similar,Similar\na,b,c\n", "several columns are named 'similar'"),
    ("category,similar,similar 2\na,b,c\n", "several columns are named 'similar'"),
    ("category,similar,apsect\na,b,c\n", "'apsect'. Name it 'aspect'"),
    (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0", "not text.*xlsx"),
    (text().encode("utf-16")[:-1], "cut short"),
    (workbook(ROWS)[:-100], "not a readable .xlsx"),
  ],
  ids=range(10),
)
def test_a_refusal_names_the_file_and_the_cause(saved, content, message):
  with pytest.raises(InputError, match=r"table\.csv.*" + message):
    read(saved(content))


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
  for path in (tmp_path / "absent.csv", tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
      read(path)


def test_the_size_limit_counts_a_workbook_unpacked(saved, monkeypatch):
  monkeypatch.setattr(sheets, "MAX_BYTES", 20_000)
  packed = workbook([ROWS[0], ["a" * 30_000, "b"]])
  assert len(packed) < sheets.MAX_BYTES
  for content in (packed, text() * 1000):
    with pytest.raises(InputError, match="the limit for a table"):
      read(saved(content))


def test_a_list_keeps_its_commas(saved):
  for content in (
    "\ufeffa, b\r\n\r\n 7 \r\n",
    '# Note\n"a, b",\n,\n7,',
    workbook([["a, b", None], [], [None, 7]]),
  ):
    assert sheets.read_lines(saved(content)) == ["a, b", "7"]


def test_written_text_is_never_a_formula_and_numbers_stay_numbers(saved):
  sheets.write_csv(path := saved(""), ["a"], [["=1+1", "@x", "-ish", "-2", -0.5, None, "é"]])
  assert path.read_bytes().decode() == "\ufeffa\n'=1+1,'@x,'-ish,-2,-0.5,,é\n"


CELL = st.text(st.sampled_from("ab1é猫 ,;|\t\r\n\"'=-@"), max_size=6)


@settings(max_examples=200)
@given(st.lists(st.tuples(CELL, CELL), max_size=5))
def test_what_is_written_is_read_back(saved, rows):
  sheets.write_csv(path := saved(""), ROWS[0], rows)
  expected = [tuple(ROWS[0]), *(row for row in rows if "".join(row).strip())]
  assert [row.cells for row in sheets.read_rows(path)] == expected


def damaged(data, original):
  start = data.draw(st.integers(0, len(original)))
  end = start + data.draw(st.sampled_from([0, 1, 8, len(original)]))
  junk = data.draw(st.binary(max_size=4) | CELL.map(str.encode))
  return original[:start] + junk + original[end:]


@settings(max_examples=200)
@given(st.sampled_from(list(SAVED_AS)), st.data())
def test_a_damaged_file_raises_only_input_errors(saved, form, data):
  path = saved(damaged(data, saved(SAVED_AS[form]).read_bytes()))
  for reader in (read, sheets.read_rows, sheets.read_names, naming.read_aliases):
    with contextlib.suppress(InputError):
      assert isinstance(reader(path), list | dict)


@given(st.data())
def test_a_damaged_part_of_a_workbook_raises_only_input_errors(saved, data):
  source, stream = zipfile.ZipFile(io.BytesIO(SAVED_AS["workbook"])), io.BytesIO()
  hit = data.draw(st.sampled_from(source.namelist()))
  with zipfile.ZipFile(stream, "w") as target:
    for name in source.namelist():
      target.writestr(name, damaged(data, source.read(name)) if name == hit else source.read(name))
  with contextlib.suppress(InputError):
    assert isinstance(read(saved(stream.getvalue())), list)
