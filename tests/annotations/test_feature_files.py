"""Features in .npz files, folders of .npy files and tables."""

import numpy as np
import pytest

from comparative_sim.errors import InputError
from tests.annotations.writers import save

ARRAYS = {
  "features": np.array([[0.5, 1], [2, -3], [4, 5]], np.float32),
  "names": np.array(["cat", "dog", "cat"]),
  "images": np.array(["a", "a", "b"]),
  "split": np.array(["train", "train", "test"]),
}


def assert_is_the_example(data):
  np.testing.assert_array_equal(data.features, ARRAYS["features"])
  assert data.index.names.tolist() == ["cat", "dog", "cat"]
  assert data.has_split and data.index.is_test.tolist() == [False, False, True]


def test_an_archive_may_hold_bytes_and_other_arrays(tmp_path, read):
  more = {"names": ARRAYS["names"].astype("S"), "notes": np.array([None])}
  np.savez(tmp_path / "a.npz", **ARRAYS | more)
  assert_is_the_example(read("a.npz"))


def test_a_folder_of_arrays_stays_on_disk(tmp_path, read):
  for key, array in ARRAYS.items():
    np.save(tmp_path / key, array)
  assert_is_the_example(data := read())
  assert isinstance(data.features, np.memmap)


def test_separate_files_make_the_split(tmp_path, read):
  for name, rows in (("train", slice(2)), ("val", slice(2, 3))):
    np.savez(tmp_path / name, features=ARRAYS["features"][rows], names=ARRAYS["names"][rows])
  for data in (read(), read("train.npz", test_data=tmp_path / "val.npz")):
    assert_is_the_example(data)
    assert len(set(data.index.images)) == 3


@pytest.mark.parametrize(
  "text",
  [
    "name,split,f0,f1,remarks\ncat,train,0.5,1,checked\ndog,train,2,-3\ncat,test,4,5",
    ",0,1,Label,Subset\n0,.5,1,cat,Train\n1,2,-3,dog,Train\n2,4,5,CAT ,Val",
    "Features;;\n\nname;split;f0;f1\ncat;train;0,5;1\ndog;train;2;-3\n;;;\ncat;test;4;5",
    "image,name,x,y,width,height,area,split,f0,f1\n"
    "a,cat,0,0,2,2,4,train,0.5,1\na,dog,0,0,2,2,4,train,2,-3\nb,cat,0,0,2,2,4,test,4,5",
  ],
  ids=["plain", "pandas", "spreadsheet", "from inspect"],
)
def test_a_table_gives_the_same_features(tmp_path, read, text):
  assert_is_the_example(read(save(tmp_path / "a.csv", text)))


def test_two_tables_are_joined_by_their_columns_titles(tmp_path, read):
  save(tmp_path / "train.csv", "name,f0,f1\ncat,0.5,1\ndog,2,-3")
  save(tmp_path / "test.csv", "f1,f0,name\n5,4,cat")
  assert_is_the_example(read("train.csv", test_data=tmp_path / "test.csv"))


@pytest.mark.parametrize(
  ("text", "message"),
  [
    ("name,f\ncat,1\ndog,n/a", "row 3, column 'f': 'n/a' is not a number"),
    ('name,f\ncat,"1,234"', "'1,234' is not a number"),
    (
      "name;f\ncat;0,5\ndog;5.000",
      "row 3, column 'f': '5.000' is not a number. Write it as 1234,5",
    ),
    ("name,f\ncat,1\n\ndog,nan", "row 4: feature 0 is nan"),
    ("name,f\ncat,1,2", "row 2: more cells"),
    ("name,f\n,1", "row 2: the entry in 'names' is empty"),
    ("name,split,f\ncat,dev,1", "the split is 'dev'"),
    ("f,g\n1,2", "no header with a column 'name'"),
    ("class,xmin,ymin\ncat,1,2", "table of boxes"),
  ],
)
def test_a_bad_table_is_refused_with_its_place(tmp_path, read, text, message):
  with pytest.raises(InputError, match=message):
    read(save(tmp_path / "a.csv", text))


@pytest.mark.parametrize(
  ("changes", "message"),
  [
    ({"names": ARRAYS["names"].astype(object)}, "never unpickled"),
    ({"names": ARRAYS["names"][:2]}, "has 3 rows, but 'names'"),
    ({"features": np.ones(3)}, r"shape \(3,\)"),
    ({"features": np.full((3, 2), 1e300)}, "range of float32"),
    ({"boxes": np.ones((3, 2))}, "x, y, width and height"),
  ],
)
def test_bad_arrays_are_refused(tmp_path, read, changes, message):
  np.savez(tmp_path / "a.npz", **ARRAYS | changes)
  with pytest.raises(InputError, match=message):
    read("a.npz")


def test_a_folder_of_arrays_is_never_unpickled(tmp_path, read):
  np.save(tmp_path / "features", ARRAYS["features"])
  np.save(tmp_path / "names", ARRAYS["names"].astype(object))
  with pytest.raises(InputError, match="'names' holds Python objects"):
    read()


def test_an_image_on_both_sides_of_the_split_gets_a_warning(tmp_path, read, caplog):
  np.savez(tmp_path / "a.npz", **ARRAYS | {"images": np.array(["a", "b", "b"])})
  read()
  assert "such as 'b', have both training and test regions" in caplog.text
