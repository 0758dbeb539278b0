"""YOLO's labels, as each tool lays them out."""

import numpy as np
import pytest

from comparative_sim.errors import InputError
from tests.annotations.documents import CAT, boxes, encoded, picture
from tests.annotations.writers import save

LINE = "1 0.175 0.2 0.25 0.2\n"  # The cat.
NAMES = "names:\n  0: dog\n  1: cat\n"


@pytest.fixture
def labelled(tmp_path, read):
  """Reads one label file."""

  def labelled(text, name="data.yaml", names=NAMES):
    picture(tmp_path / "images/a.jpg")
    save(tmp_path / "labels/a.txt", text)
    save(tmp_path / name, names)
    return read()

  return labelled


@pytest.mark.parametrize("by_file", [False, True])
@pytest.mark.parametrize(
  ("image", "label", "settings"),
  [
    (
      "images/{}/a.jpg",
      "labels/{}/a.txt",
      "path: /far/away\ntrain: images/train\nval: images/valid",
    ),
    ("{}/images/a.jpg", "{}/labels/a.txt", "train: ../train/images\nval: ../valid/images\nnc: 2"),
    ("images/{}x/a.jpg", "labels/{}x/a.txt", "train: [images/trainx]\nval: images\\validx"),
    ("images/{}.jpg", "labels/{}.txt", "train: train.txt\nval: val.txt"),
    ("images/{}x/a.jpg", "labels/{}x/a.txt", "train: images/trainx\nvalidation: images/validx"),
    ("{}/a.jpg", "{}/a.txt", ""),
  ],
  ids=["Ultralytics", "Roboflow", "own folders", "lists", "validation", "labelImg"],
)
def test_each_layout_gives_the_boxes_and_the_split(tmp_path, read, image, label, settings, by_file):
  save(tmp_path / "data.yaml", f"{settings}\n{NAMES}")
  if "val.txt" in settings:
    save(tmp_path / "val.txt", "./images/valid.jpg")
  expected = {}
  for subset, split in (("train", "train"), ("valid", "test")):
    expected[picture(tmp_path / image.format(subset))] = split
    save(tmp_path / label.format(subset), LINE)
  data = read("data.yaml" if by_file else "")
  assert (data.format, boxes(data), data.skipped) == ("yolo", [CAT, CAT], ())
  assert {photo.path: photo.split for photo in data.photos} == expected


def test_a_yaml_file_may_lie_outside_its_data(tmp_path, read):
  save(tmp_path / "configs/cats.yaml", f"path: ../cats\n{NAMES}")
  picture(tmp_path / "cats/images/a.jpg")
  save(tmp_path / "cats/labels/a.txt", LINE)
  assert boxes(read("configs/cats.yaml")) == [CAT]


def test_the_images_may_lie_elsewhere_with_namesakes_among_them(tmp_path, read):
  save(tmp_path / "out/data.yaml", f"train: images\nval: images\n{NAMES}")
  names = ["a.jpg", "b.jpg", "b.png", "sub/a.jpg"]
  for name, label in zip(names, ["a", "b.jpg", "b.png", "sub/a"], strict=True):
    picture(tmp_path / "photos" / name)
    save(tmp_path / f"out/labels/{label}.txt", LINE)
  data = read("out", images=tmp_path / "photos")
  assert [(photo.id, photo.split) for photo, _ in data.regions()] == [(n, None) for n in names]


@pytest.mark.parametrize(
  "others",
  [
    {"notes.json": '{"categories": [{"id": 0, "name": "dog"}], "info": {"year": 2024}}'},
    {"runs/detect/predict/labels/a.txt": "0 0.5 0.5 0.5 0.5"},
    {"masks/a.png": encoded(np.ones((30, 40), np.uint8))},
  ],
  ids=["Label Studio's notes", "predictions", "masks"],
)
def test_what_tools_leave_beside_the_labels_is_counted_and_not_read(labelled, tmp_path, others):
  for name, content in others.items():
    save(tmp_path / name, content)
  data = labelled(LINE)
  assert (boxes(data), [each.count for each in data.skipped]) == ([CAT], [1])


def test_labels_beside_their_pictures_may_lie_under_a_folder_called_labels(tmp_path, read):
  for folder in ("labels/set", "labels/set/more"):
    picture(tmp_path / folder / "a.jpg")
    save(tmp_path / folder / "a.txt", LINE)
  assert read("labels/set").index.images.tolist() == ["a.jpg", "more/a.jpg"]


def test_labels_in_pixels_are_named_as_such(labelled):
  with pytest.raises(InputError, match="should be fractions"):
    labelled("1 7 6 10 6")


def test_a_stem_may_end_like_a_picture(tmp_path, read):
  for name in ("a.jpg", "a.png"):
    picture(tmp_path / f"images/{name}.png")
    save(tmp_path / f"labels/{name}.txt", LINE)
  assert read().index.images.tolist() == ["a.jpg.png", "a.png.png"]


@pytest.mark.parametrize(
  ("name", "names", "expected"),
  [
    ("data.yaml", "names: [yes, no]", "no"),
    ("labels/classes.txt", "\ufeffdog\r\ncat\r\n", "cat"),
    ("obj.names", "dog\ncat", "cat"),
    ("classes.txt", "0 dog\n1 cat", "cat"),
    ("notes.md", "", "1"),
    ("data.yaml", "nc: 2\ntrain: images", "1"),
  ],
)
def test_each_kind_of_names_list_is_read(labelled, name, names, expected):
  assert boxes(labelled(LINE, name, names)) == [(expected, CAT[1])]


@pytest.mark.parametrize(
  "text",
  [
    "\n1.0\t.175\t0.2\t2.5e-1\t0.2\r\n\r\n",
    "1 0,175 0,2 0,25 0,2",
    "1,0.175,0.2,0.25,0.2",
    "1 0.175 0.2 0.25 0.2 0.93",
    "1 0.175 0.2 0.25 0.2 17",
    "1 0.175 0.2 0.25 0.2 0.93 1",
    "1 0.175 0.2 0.25 0.2 0.93 2",
    "1 0.175 0.2 0.25 0.2 0.93 17",
    "1 0.05 0.1 0.3 0.1 0.3 0.3 0.05 0.3",
    "1 0.05 0.1 0.3 0.1 0.3 0.3 0.05 0.3 0.93 17",
  ],
)
def test_each_kind_of_line_gives_the_box(labelled, text):
  assert boxes(labelled(text)) == [CAT]


def test_a_polygon_is_its_outline_and_a_pose_its_box(labelled):
  ((_, region),) = labelled("1 0 0 1 0 0 1").regions()
  assert region.area() == pytest.approx(600, rel=0.04)
  pose = labelled(LINE.strip() + " 0.1 0.1 2", names=NAMES + "kpt_shape: [1, 3]")
  assert boxes(pose) == [CAT]
  assert boxes(labelled(LINE.strip() + " 0.1 0.1 2 0 0 0")) == [CAT]  # Without `kpt_shape`.


@pytest.mark.parametrize(
  ("line", "names", "message"),
  [
    ("2 0.5 0.5 0.1 0.1", NAMES, "line 2: the names list has no class 2"),
    ("1 7 6 10 6", NAMES, "line 2: .* should be fractions"),
    ("1 0.5 0.5 0.1", NAMES, "line 2: it is not a class with a box"),
    ("", "names: cat", "'names' must list the classes"),
    ("", "names: [cat", "cannot be read as YAML"),
    ("", NAMES + "#" * 2**21, "the limit is 1 MB"),
  ],
  ids=range(6),
)
def test_a_bad_file_is_refused_with_its_place(labelled, line, names, message):
  with pytest.raises(InputError, match=message):
    labelled(LINE + line, names=names)


def test_the_other_lines_tell_the_first_track_from_a_point_on_the_lower_edge(labelled):
  outline = "1 0.05 0.1 0.3 0.1 0.3 0.3 0.05 0.3"
  assert boxes(labelled(f"{outline} 0.9 1\n{outline} 0.8 2")) == [CAT, CAT]
  triangle = ("cat", (8, 6, 28, 24))
  assert boxes(labelled(f"{outline}\n1 0.5 0.2 0.2 0.2 0.9 1")) == [CAT, triangle]
  assert boxes(labelled("1 0.1 0.5 0.3 0.5 0.3 1 0.1 1")) == [("cat", (4, 15, 8, 15))]


@pytest.mark.parametrize("data", ["", "data.yaml"])
@pytest.mark.parametrize(
  "line", ["./images/{}.jpg", "/home/ana/set/images/{}.png", r"D:\set\images\{}.JPG", "{}.jpg"]
)
def test_lists_of_any_name_make_the_split_whatever_the_folders(tmp_path, read, caplog, line, data):
  expected = {"train/a": "test", "train/b.1": "train", "val/a": "train", "val/c": "test"}
  for name in expected:
    picture(tmp_path / f"images/{name}.jpg")
    save(tmp_path / f"labels/{name}.txt", LINE)
  for path, split in [("fold1.txt", "train"), ("folds/2.txt", "test")]:
    save(tmp_path / path, "\n".join(line.format(n) for n in expected if expected[n] == split))
  save(tmp_path / "data.yaml", f"train: fold1.txt\nval: [folds/2.txt]\n{NAMES}")
  found = read(data)
  assert {photo.id.removesuffix(".jpg"): photo.split for photo in found.photos} == expected
  assert (found.skipped, caplog.text) == ((), "")


def test_a_list_that_is_missing_or_names_nothing_is_pointed_out(labelled, tmp_path, caplog):
  save(tmp_path / "fold2.txt", "./images/z.jpg")
  labelled(LINE, names=f"train: fold1.txt\nval: fold2.txt\n{NAMES}")
  assert "its train images in fold1.txt, which was not found" in caplog.text
  assert "fold2.txt names none of the labelled images" in caplog.text


@pytest.mark.parametrize("data", ["", "data.yaml"])
def test_a_yaml_file_without_names_still_gives_the_split(tmp_path, read, data):
  for folder in ("north", "south"):
    picture(tmp_path / f"images/{folder}/a.jpg")
    save(tmp_path / f"labels/{folder}/a.txt", LINE)
  save(tmp_path / "data.yaml", "train: images/north\nval: images/south\nnc: 2")
  save(tmp_path / "network.yaml", "nc: 80\nbackbone: []")
  assert [(p.split, region.name) for p, region in read(data).regions()] == [
    ("train", "1"),
    ("test", "1"),
  ]
  save(tmp_path / "classes.txt", "dog\ncat")
  assert boxes(read(data)) == [CAT, CAT]
