"""Label maps, their names lists and their components."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from scipy import ndimage

from comparative_sim.annotations import shapes
from comparative_sim.errors import InputError
from comparative_sim.photos.regions import Skipped
from tests.annotations.documents import CAT, DOG, boxes, label_map, picture
from tests.annotations.writers import save

NAMES = "background\ncat\ndog\n"
COLOURS = np.array([[0, 0, 0], [250, 50, 83], [61, 61, 245]], np.uint8)
NUMBERED = "id,name,r,g,b\n1,cat,250,50,83\n2,dog,61,61,245"


@pytest.fixture
def mapped(tmp_path, read):
  """Reads one map with a names list."""

  def mapped(values, names=NAMES, list_name="names.txt", min_area=0):
    picture(tmp_path / "images/a.jpg")
    picture(tmp_path / "labels/a.png", values)
    save(tmp_path / list_name, names)
    return read(min_area=min_area)

  return mapped


@settings(max_examples=100)
@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 3)))
def test_components_are_those_of_scipy(values):
  classes, instances = values % 2, values // 3
  expected = {(1, tuple(np.flatnonzero(instances)))} if instances.any() else set()
  for value in (0, 1):
    labels, count = ndimage.label((classes == value) & (instances == 0), np.ones((3, 3)))
    expected |= {(value, tuple(np.flatnonzero(labels == i + 1))) for i in range(count)}
  found = []
  for value, area, _, shape in shapes.components(classes, instances):
    region = shapes.region("", [shape], *values.shape[::-1])
    rows, columns = np.nonzero(region.mask())
    assert area == len(rows)
    found.append((value, tuple((rows + region.box[1]) * values.shape[1] + columns + region.box[0])))
  assert sorted(found) == sorted(expected)


def with_palette(values, colours=COLOURS):
  image = Image.fromarray(values)
  image.putpalette(colours.tobytes())
  return image


@pytest.mark.parametrize(
  ("values", "names"),
  [
    (label_map(), NAMES),
    (with_palette(label_map()), NAMES),
    (np.dstack([label_map()] * 3), NAMES),
    (label_map(np.uint16, 255, 300), "255 cat\n300 dog"),
    (COLOURS[label_map()], "# label:color_rgb:parts:actions\ncat:250,50,83::\ndog:61,61,245::"),
    (COLOURS[label_map()], "name,r,g,b\nVoid,0,0,0\ncat,250,50,83\ndog,61,61,245"),
    (with_palette(label_map()), "dog:61,61,245\nfox:1,2,3\ncat:250,50,83"),
    (with_palette(label_map(cat=2, dog=1), COLOURS[[0, 2, 1]]), NUMBERED),
    (with_palette(label_map(), COLOURS // 2), NUMBERED),  # The palette is only for show.
    (label_map(), NUMBERED),
    (label_map(cat=128, dog=255), "dog:255,255,255\ncat:128,128,128"),
    (COLOURS[label_map()], "250 50 83\tcat\n61 61 245\tdog"),
  ],
)
def test_every_kind_of_map_gives_the_same_regions(mapped, values, names):
  assert sorted(boxes(mapped(values, names))) == [CAT, DOG]


@pytest.mark.parametrize(
  ("list_name", "names"),
  [
    ("labels.txt", "__ignore__\n_background_\ncat\ndog"),
    ("classes.txt", "\ufeffbackground\r\ncat \r\ndog\r\n\r\n"),
    ("classes.csv", '"background",\n"cat",\n"dog",\n,\n'),
    ("classes.csv", "sep=,\nbackground,\ncat,checked\ndog,"),
    ("classes.csv", "Class name\nbackground\ncat\ndog"),
    ("classes.csv", "cat;1\ndog;2"),
    ("classes.csv", "id,name\n1.0,cat\n2.0,dog"),
    ("classes.txt", "1. cat\n2. dog"),
    ("_classes.csv", "Pixel Value, Class\n0, background\n1, cat\n2, dog"),
    ("labels.csv", "Our classes\n\nName;Note;ID\ndog;barks;2\ncat;;1"),
    ("objectInfo150.txt", "Idx\tRatio\tTrain\tName\n1\t0.2\t9\tcat\n2\t0.1\t7\tdog"),
    ("id2label.json", {"0": "unlabeled", "1": "cat", "2": "dog"}),
    ("classes.json", {"dog": 2, "cat": 1}),
    ("classes.json", ["background", "cat", "dog"]),
  ],
)
def test_every_kind_of_names_list_gives_the_same_names(mapped, list_name, names):
  assert boxes(mapped(label_map(), names, list_name)) == [CAT, DOG]


@pytest.mark.parametrize(
  ("values", "names", "message"),
  [
    (label_map(), "background\n\ncat\ndog", "line 2 is empty"),
    (label_map(), "background\ncat", "value 2: the names list has no name"),
    (label_map(), "id,name\none,cat", "colour in 'cat, one' cannot be read"),
    (label_map(), "id,name\n1,cat\n2,", "value 2 has no name"),
    (label_map(), "1 cat\n2 dog\nbird", "'bird' lacks the value"),
    (label_map(), "cat,n/a\ndog,2\nfox,3\nowl,4", "value 1: the names list has no name"),
    (label_map(), "", "lists no name"),
    (COLOURS[label_map()], NAMES, "in colour"),
    (with_palette(label_map()), "void:0,0,0\ncat:250,50,83\ndog:9,9,9", "colour 61,61,245: the"),
  ],
)
def test_a_names_list_that_does_not_fit_is_refused(mapped, values, names, message):
  with pytest.raises(InputError, match=message):
    mapped(values, names)


def test_plain_names_may_start_with_a_number(mapped):
  assert mapped(label_map(), "background\n5 euro\n1 euro").index.names.tolist() == [
    "5 euro",
    "1 euro",
  ]


def test_255_is_void_except_in_a_black_and_white_mask(mapped):
  assert boxes(mapped(label_map(dog=255))) == [CAT]
  assert boxes(mapped(label_map(cat=255, dog=0), "background\ncat")) == [CAT]


def test_small_components_are_counted_and_skipped(mapped):
  assert boxes(mapped(label_map(), min_area=60)) == [CAT, DOG]
  data = mapped(label_map(), min_area=61)
  assert boxes(data) == [DOG]
  assert data.skipped == (Skipped("1 component of 1 name", "under --min_area=61 pixels"),)
  assert mapped(label_map(), min_area=999).skipped[0].count == 2


def test_an_instance_is_one_region_however_small_or_scattered(tmp_path, read):
  instances = label_map(cat=1, dog=1)
  instances[3:9, 2:4] = 2
  picture(tmp_path / "JPEGImages/a.jpg")
  picture(tmp_path / "SegmentationClass/a.png", label_map(cat=8, dog=8))
  picture(tmp_path / "SegmentationObject/a.png", instances)
  assert boxes(read()) == [("cat", (4, 3, 36, 27)), ("cat", (2, 3, 2, 6))]


@pytest.mark.parametrize(
  ("image", "labels"),
  [
    ("images/{}/a.jpg", "annotations/{}/a.png"),  # ADE20K
    ("img_dir/{}/a.png", "ann_dir/{}/a.png"),  # MMSegmentation
    ("{}/a_jpg.rf.01.jpg", "{}/a_jpg.rf.01_mask.png"),  # Roboflow
    ("{}/a.png", "{}_labels/a_L.png"),  # CamVid
    ("{}/images/a.png", "{}/masks/a.png"),
  ],
)
def test_maps_are_paired_and_split_in_each_layout(tmp_path, read, image, labels):
  save(tmp_path / "classes.txt", NAMES)
  expected = {}
  for subset, split in (("training", "train"), ("validation", "test")):
    expected[picture(tmp_path / image.format(subset))] = split
    picture(tmp_path / labels.format(subset), label_map())
  data = read(min_area=0)
  assert {photo.path: photo.split for photo in data.photos} == expected
  assert boxes(data) == [CAT, DOG] * 2


def test_the_name_of_the_data_set_does_not_make_photographs_maps(tmp_path, read):
  picture(tmp_path / "segmentation/rgb/a.png")
  picture(tmp_path / "segmentation/masks/a.png", label_map())
  with pytest.raises(InputError, match="no names list"):
    read("segmentation")
  save(tmp_path / "segmentation/names.txt", NAMES)
  assert boxes(read("segmentation", min_area=0)) == [CAT, DOG]


@pytest.mark.parametrize("kinds", ["polygons labelIds instanceIds color", "labelIds instanceIds"])
def test_cityscapes_gives_the_visible_part_of_each_object(tmp_path, read, kinds):
  drawn = [("road", 0, 20, 40, 30), ("car", 0, 10, 20, 25), ("car", 10, 10, 30, 25)]
  drawn += [("persongroup", 32, 0, 40, 10), ("ego vehicle", 0, 28, 40, 30)]
  ids = np.zeros((30, 40), np.uint16)
  objects = []
  for value, (label, left, top, right, bottom) in zip([7, 26000, 26001, 24, 1], drawn, strict=True):
    ids[top:bottom, left:right] = value
    corners = [[left, top], [right, top], [right, bottom], [left, bottom]]
    objects.append({"label": label, "polygon": corners})
  maps = {"instanceIds": ids, "labelIds": np.where(ids > 999, ids // 1000, ids), "color": None}
  for subset in ("train", "val"):
    stem = f"{subset}/town/town_{len(subset)}"
    picture(tmp_path / f"leftImg8bit/{stem}_leftImg8bit.png")
    for kind in kinds.split():
      if kind == "polygons":
        document = {"imgHeight": 30, "imgWidth": 40, "objects": objects}
        save(tmp_path / f"gtFine/{stem}_gtFine_polygons.json", document)
      else:
        picture(tmp_path / f"gtFine/{stem}_gtFine_{kind}.png", maps[kind])
  for data in (read(min_area=0), read("gtFine", min_area=0)):
    assert [photo.split for photo in data.photos] == ["train", "test"]
    assert data.skipped == ()
    found = sorted((region.name, region.area()) for region in data.photos[0].regions)
    assert found == [("car", 150), ("car", 300), ("person", 80), ("road", 170)]
  assert read("leftImg8bit").format == "photos"
  for name in ("gtFine", "leftImg8bit"):  # As a desktop unpacks the two archives.
    (tmp_path / f"{name}_trainvaltest").mkdir()
    (tmp_path / name).rename(tmp_path / f"{name}_trainvaltest" / name)
  assert len(read("gtFine_trainvaltest").photos) == 2
