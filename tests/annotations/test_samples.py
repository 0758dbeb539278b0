"""Files that real tools wrote, against counts that were made without this project's readers."""

import csv
import json

import numpy as np
import pytest
from pycocotools.coco import COCO

from comparative_sim.annotations import reading, splits
from comparative_sim.annotations.reading import DataSpec
from tests.annotations import writers

FORMAT_OF_FOLDER = {
  "class-folders": "folders",
  "coco-json": "coco",
  "cvat-xml": "cvat",
  "label-png": "label_maps",
  "labelme-json": "labelme_json",
  "labelme-xml": "labelme_xml",
  "lvis-json": "coco",
  "voc-xml": "voc",
}


@pytest.fixture(scope="module")
def samples(real_data):
  return real_data / "formats"


def expected_counts(samples, group):
  """Yields each sample's folder, and its numbers of images, regions and names."""
  lines = (samples / "EXPECTED.tsv").read_text().splitlines()
  for row in csv.DictReader((line for line in lines if line[0] != "#"), delimiter="\t"):
    if row["folder"].startswith(group):
      other = dict(fact.split(": ") for fact in row["other counts"].split("; ") if ": " in fact)
      components = other.get("8-connected components", row["regions"])
      regions = other.get("instances in SegmentationObject", components)
      objects = int(regions) - int(other.get("crowd", 0))
      yield row["folder"], (int(row["images"]), objects, int(row["distinct names"]))


@pytest.mark.parametrize("group", FORMAT_OF_FOLDER)
def test_every_sample_gives_its_counts(samples, group):
  expected, found = dict(expected_counts(samples, group)), {}
  assert expected
  for folder in expected:
    source = DataSpec(samples / folder, min_area=0, strict=True)
    data = reading.read(source, need_images=group != "lvis-json")
    assert data.format == FORMAT_OF_FOLDER[group], folder
    assert all(region.mask().shape == region.box[:1:-1] for _, region in data.regions()), folder
    found[folder] = len(data.photos), len(data.index.names), len(set(data.index.names))
  assert found == expected


def sorted_boxes(folder):
  index = reading.read(DataSpec(folder)).index
  corners = np.hstack([index.boxes[:, :2], index.boxes[:, :2] + index.boxes[:, 2:]])
  order = np.lexsort((corners[:, 1], corners[:, 0], index.names, index.images))
  return list(zip(index.images[order], index.names[order], strict=True)), corners[order]


def test_the_same_boxes_come_from_every_tool(samples):
  (labels, corners), *others = map(sorted_boxes, sorted(samples.glob("*/padilla-*")))
  assert len(labels) == 62 and len(others) == 5
  for other_labels, other_corners in others:
    assert other_labels == labels
    np.testing.assert_allclose(other_corners, corners, atol=1)


@pytest.mark.parametrize("sample", ["coco-val2017", "panopticapi-rle"])
def test_masks_are_those_of_pycocotools(samples, sample):
  (path,) = (samples / "coco-json" / sample).rglob("*.json")
  oracle = COCO(path)
  ids = {image["file_name"]: image["id"] for image in json.loads(path.read_bytes())["images"]}
  for photo in reading.read(DataSpec(path)).photos:
    objects = oracle.loadAnns(oracle.getAnnIds(ids[photo.id], iscrowd=False))
    for region, annotation in zip(photo.regions, objects, strict=True):
      x, y, width, height = region.box
      mask, expected = np.zeros((photo.height, photo.width), bool), oracle.annToMask(annotation)
      mask[y : y + height, x : x + width] = region.mask()
      np.testing.assert_array_equal(mask, expected)


@pytest.mark.parametrize("format", writers.FORMATS)
def test_real_boxes_and_their_split_survive_each_format(samples, tmp_path, format):
  original = splits.assign(reading.read(DataSpec(samples / "voc-xml/padilla-voc")), 0.5, seed=0)
  copy = reading.read(DataSpec(writers.write(format, tmp_path, original.photos), strict=True))
  assert {p.path.name: (p.split, p.regions) for p in copy.photos} == {
    p.path.name: (p.split, p.regions) for p in original.photos
  }


def test_nyu_has_the_regions_of_its_feature_file(real_data):
  def rows(index):
    stems = [image.removesuffix(".jpg") for image in index.images.tolist()]
    return sorted(zip(stems, index.names, index.is_test, index.boxes.tolist(), strict=True))

  maps = reading.read(DataSpec(real_data / "nyu"), need_images=False)
  described = reading.read(DataSpec(real_data / "nyu/features/dinov2.npz"))
  assert rows(maps.index) == rows(described.index)
