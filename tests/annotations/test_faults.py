"""Damaged input is named and skipped, or refused with the project's own error."""

import contextlib
import io
import json
import re
import socket
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from comparative_sim.annotations import reading, shapes
from comparative_sim.annotations.formats import base
from comparative_sim.cli import inspect
from comparative_sim.errors import InputError
from comparative_sim.photos import opening
from comparative_sim.photos.regions import PhotoSet
from tests.annotations.documents import (
  CAT,
  boxes,
  coco,
  cvat,
  encoded,
  label_map,
  labelme,
  picture,
  shape,
  voc,
)
from tests.annotations.writers import save

DAMAGE = {
  "truncated image": ("b.jpg", lambda content: content[: len(content) * 2 // 3], "be decoded"),
  "empty image": ("b.jpg", lambda content: b"", "not a known kind of image"),
  "missing image": ("b.jpg", None, "b.jpg was not found"),
  "broken annotation": ("b.xml", lambda content: content[:-9], "not well-formed"),
  "empty annotation": ("b.xml", lambda content: b"", "not well-formed"),
  "no name": ("b.xml", lambda content: content.replace(b"cat", b" "), "no name"),
  "no area": ("b.xml", lambda content: content.replace(b">12<", b">2<"), "no area"),
  "not a number": ("b.xml", lambda content: content.replace(b">12<", b">NaN<"), "not a number"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_one_damaged_item_is_named_skipped_and_counted(tmp_path, read, caplog, kind):
  for stem in "abc":
    picture(tmp_path / f"{stem}.jpg")
    save(tmp_path / f"{stem}.xml", voc(image=f"{stem}.jpg"))
  name, damage, reason = DAMAGE[kind]
  if damage:
    save(tmp_path / name, damage((tmp_path / name).read_bytes()))
  else:
    (tmp_path / name).unlink()
  data = read(strict=False)
  assert data.index.images.tolist() == ["a.jpg", "c.jpg"]
  skipped, *orphan = data.skipped
  assert [each.item for each in orphan] == ["1 .jpg file (b.jpg)"] * ("annotation" in kind)
  assert skipped.item.startswith("b.xml") and reason in skipped.reason and reason in caplog.text
  assert inspect.one_line(data).endswith("2 items skipped" if orphan else "1 item skipped")
  with pytest.raises(InputError, match=rf"b\.xml.*{reason}.*--strict"):
    read()


@pytest.mark.parametrize(
  ("own", "reason"),
  [
    ({"image_id": 2}, "no image has the id 2"),
    ({"category_id": 2}, "no category has the id 2"),
    ({"bbox": [50, 0, 5, 5]}, "outside the 40 x 30 image"),
    ({"bbox": [1, 2, 3]}, "not x, y, width, height"),
    ({"segmentation": {"size": [30, 40], "counts": [5, 5]}}, "do not fit"),
    ({"segmentation": {"size": [30, 40], "counts": "5oooo1"}}, "do not fit"),
    ({"segmentation": {"size": [30, 40], "counts": "5~"}}, "damaged"),
  ],
)
def test_a_bad_coco_annotation_costs_only_itself(tmp_path, read, own, reason):
  save(tmp_path / "a.json", coco({}, own))
  data = read(need_images=False, strict=False)
  assert boxes(data) == [CAT]
  assert data.skipped[0].item == "a.json, annotation id 2" and reason in data.skipped[0].reason


@pytest.mark.parametrize(
  ("name", "content", "message"),
  [
    ("a.json", '{"imagePath": "a.jpg", "shapes": ' + "[" * 100_000, "nested too deeply"),
    ("a.xml", voc("<a>" * 300 + "</a>" * 300), "depth"),
    ("a.xml", voc(size=(20_000, 20_000)), "limit is 250,000,000"),
    ("a.json", labelme(shape("polygon", [[1, 1]] * (shapes.MAX_POINTS + 1))), "limit is 100,000"),
    ("a.json", labelme(shape("polygon", [[0, 0], [1e6, 1e6]] * 3)), "longer than the limit"),
    ("a.json", labelme(shape(points=[[0, 0], [1e9, 1]])), "beyond 1,000,000"),
    ("a.json", coco({"segmentation": {"size": [10**5] * 2, "counts": [1]}}), "limit is 250,"),
  ],
  ids=["JSON depth", "XML depth", "pixels", "points", "perimeter", "coordinate", "mask"],
)
def test_input_past_a_limit_is_refused(tmp_path, read, name, content, message):
  save(tmp_path / name, content)
  with pytest.raises(InputError, match=message):
    read(need_images=False)


def test_large_files_and_images_are_refused_unread(tmp_path, read, monkeypatch):
  with save(tmp_path / "a.xml", voc()).open("r+b") as file:
    file.truncate(base.MAX_XML_BYTES + 2**20)  # Sparse: it takes no space.
  with pytest.raises(InputError, match="1025 MB, and the limit is 1024 MB"):
    read()
  monkeypatch.setattr(base, "MAX_JSON_BYTES", 100)
  with pytest.raises(InputError, match="the limit is 0 MB"):
    read(save(tmp_path / "a.json", coco()))
  monkeypatch.setattr(opening, "MAX_PIXELS", 1199)
  with pytest.raises(InputError, match="40 x 30 pixels, and the limit is 1,199"):
    read(picture(tmp_path / "b.png"))


@pytest.mark.parametrize("definition", ['"cat"', 'SYSTEM "name.txt"'])
def test_entities_are_not_expanded(tmp_path, read, definition):
  save(tmp_path / "name.txt", "cat")
  save(tmp_path / "a.xml", f"<!DOCTYPE annotation [<!ENTITY e {definition}>]>" + voc(name="&e;"))
  with pytest.raises(InputError, match="entities"):
    read(need_images=False)


def test_an_address_is_never_fetched(tmp_path, read, monkeypatch):
  for name in ("socket", "getaddrinfo"):
    monkeypatch.setattr(socket, name, lambda *_, **__: pytest.fail("The network was used."))
  save(tmp_path / "a.json", coco(image="http://images.invalid/a.jpg"))
  with pytest.raises(InputError, match=r"a\.jpg was not found"):
    read()


@pytest.mark.parametrize("kind", ["polygon", "runs"])
def test_masks_are_not_held_in_memory(tmp_path, read, kind):
  side = 500
  runs = {"size": [side, side], "counts": [1, side**2 - 1]}
  outline = runs if kind == "runs" else [[0, 0, side, 0, 0, side]]
  save(tmp_path / "a.json", coco(*[{"segmentation": outline}] * 100, size=(side, side)))
  tracemalloc.start()
  data = read(need_images=False)
  _, peak = tracemalloc.get_traced_memory()
  tracemalloc.stop()
  assert len(data.index.names) == 100
  assert peak < 10 * side**2


def npz(**arrays):
  np.savez(stream := io.BytesIO(), **arrays)
  return stream.getvalue()


TRIANGLE = [[2, 3], [45, 3], [12, 9]]
DETECTION = {"category": "1", "conf": 1, "bbox": [0, 0, 0.5, 1], "classifications": [["2", 1]]}
JSON_DOCUMENTS = {
  "labelme": labelme(
    shape(group_id=1),
    shape("polygon", TRIANGLE, group_id=1),
    shape("circle"),
    shape("mask", mask="AAAA"),
    imageData="AAAA",
  ),
  "megadetector": {
    "info": {"detector_metadata": {"typical_detection_threshold": 0.2}},
    "detection_categories": {"1": "animal"},
    "classification_categories": {"2": "fox"},
    "images": [{"file": "a.jpg", "detections": [DETECTION]}],
  },
  "coco": coco(
    {"attributes": {"rotation": 10}},
    {"segmentation": [np.ravel(TRIANGLE).tolist()]},
    {"segmentation": {"size": [30, 40], "counts": [100, 100, 1000]}},
    {"segmentation": {"size": [30, 40], "counts": "T3T3Xo0"}},
  ),
}
POINTS = "".join(f"<pt><x>{x}</x><y>{y}</y></pt>" for x, y in TRIANGLE)
XML_DOCUMENTS = {
  "voc": voc(),
  "cvat": cvat(
    '<box label="a" xtl="2" ytl="3" xbr="12" ybr="9" rotation="5"/>'
    '<ellipse label="a" cx="20" cy="15" rx="12" ry="4"/>'
    '<polygon label="a" points="2,3;45,3;12,9" group_id="1"/>'
    '<mask label="a" rle="1, 4, 1" left="5" top="4" width="3" height="2" group_id="1"/>'
  ),
  "labelme": (
    "<annotation><filename>a.jpg</filename><imagesize><nrows>30</nrows><ncols>40</ncols>"
    f"</imagesize><object><name>a</name><polygon>{POINTS}</polygon></object></annotation>"
  ),
}
MAPS = {"labels/a.png": encoded(label_map()), "names.txt": b"id,name\n1,cat\n2,dog"}
STREET = {"imgHeight": 30, "imgWidth": 40, "objects": [{"label": "car", "polygon": TRIANGLE}]}
FILE_SETS = {
  **{f"{k} JSON": {"a.json": json.dumps(v).encode()} for k, v in JSON_DOCUMENTS.items()},
  **{f"{k} XML": {"a.xml": v.encode(), "val.txt": b"a\n"} for k, v in XML_DOCUMENTS.items()},
  "label maps": MAPS,
  "yolo": {"data.yaml": b"val: images\nnames: [a]", "a.txt": b"0 .5 .5 .2 .2\n0 0 0 1 0 1 1"},
  "boxes": {"a.tsv": b"image\tname\tx\ty\tw\th\tsplit\na.jpg\tb\t1\t2\t3\t4\tval"},
  "tags": {"a.tsv": b"image\tfox\towl\na.jpg\t0\t1"},
  "cityscapes": {"a_gtFine_polygons.json": json.dumps(STREET).encode()},
  "folders": {f"{kind}/b.{kind}": encoded(label_map(), kind) for kind in ("jpeg", "tiff", "webp")},
  "npz": {"a.npz": npz(features=np.eye(2), names=["a", "b"], split=["train", "test"])},
  "csv": {"a.csv": b"name,split,x,y,width,height,f\na,train,1,1,2,2,0.5\nb,test,1,1,2,2,3\n"},
}
ODD_VALUES = [None, True, -1, 0, 0.2, 1e300, 10**30, float("nan"), "", "x", "\0", "\ud800", "é/.."]
ODD_VALUES += [[], [[]], [None], [1], [[1, 2]], [[1], [1, 2]], ["a", "b"], {}, {"a": 1}]
ODD_TEXTS = ["", "-1", "0", "0.2", "1e300", "inf", "9" * 30, "x", "1,2", "1;2", "/", "900000"]


@pytest.fixture(scope="module")
def try_reading(tmp_path_factory):
  """Reads files beside an image. The result is an InputError, or regions that can be used."""

  def try_reading(contents):
    folder = tmp_path_factory.mktemp("damaged")
    if not any(name.endswith((".npz", ".csv")) for name in contents):
      picture(folder / "a.jpg")
    for name, content in contents.items():
      save(folder / name, content)
    with contextlib.suppress(InputError):
      data = reading.read(reading.DataSpec(folder, min_area=0))
      inspect.as_text(data).encode()
      for photo, region in data.regions() if isinstance(data, PhotoSet) else ():
        x, y, width, height = region.box
        assert 0 <= x < x + width <= photo.width and 0 <= y < y + height <= photo.height
        assert region.mask().shape == (height, width) and region.mask().any()

  return try_reading


def places(node):
  """Yields each container in a JSON document with each of its keys."""
  for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
    yield node, key
    yield from places(node[key])


@pytest.mark.parametrize("kind", JSON_DOCUMENTS)
@settings(max_examples=100)
@given(data=st.data())
def test_any_value_anywhere_in_json_raises_only_input_errors(try_reading, kind, data):
  document = json.loads(json.dumps(JSON_DOCUMENTS[kind]))
  everywhere = list(places(document))
  container, key = everywhere[data.draw(st.integers(0, len(everywhere) - 1))]
  container[key] = data.draw(st.sampled_from(ODD_VALUES))
  if data.draw(st.integers(0, 9)) == 9:
    del container[key]
  try_reading({"a.json": json.dumps(document)})


@pytest.mark.parametrize("kind", XML_DOCUMENTS)
@settings(max_examples=60)
@given(data=st.data())
def test_any_text_anywhere_in_xml_raises_only_input_errors(try_reading, kind, data):
  text = XML_DOCUMENTS[kind]
  spans = [match.span() for match in re.finditer(r'(?<=>)[^<]+|(?<==")[^"]+', text)]
  start, end = data.draw(st.sampled_from(spans))
  try_reading({"a.xml": text[:start] + data.draw(st.sampled_from(ODD_TEXTS)) + text[end:]})


@pytest.mark.parametrize("kind", FILE_SETS)
@given(data=st.data())
def test_damaged_bytes_raise_only_input_errors(try_reading, kind, data):
  name, content = data.draw(st.sampled_from(list(FILE_SETS[kind].items())))
  start = data.draw(st.integers(0, len(content)))
  end = start + data.draw(st.sampled_from([0, 1, 5, len(content)]))
  damaged = content[:start] + data.draw(st.binary(max_size=4)) + content[end:]
  try_reading(FILE_SETS[kind] | {name: damaged})
