"""Each kind of shape that a tool writes gives the right pixels."""

import base64
import itertools
import json

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from comparative_sim.annotations import reading
from comparative_sim.errors import InputError
from comparative_sim.photos import images
from tests import clips
from tests.annotations import documents
from tests.annotations.documents import (
  CAT,
  bndbox,
  boxes,
  coco,
  cvat,
  labelme,
  only_mask,
  shape,
  voc,
)
from tests.annotations.writers import save

Y, X = np.mgrid[:30, :40] + 0.5  # The centres of the pixels.
HOOK = np.array([[0, 1, 1], [1, 1, 0]], bool)  # Differs from its transpose and its mirror images.
HOOK_AT_5_4 = np.pad(HOOK, [(4, 24), (5, 32)])


@pytest.fixture
def annotated(tmp_path, read):
  """Reads one annotation of the image a.jpg."""
  documents.picture(tmp_path / "a.jpg")

  def annotated(content, **flags):
    save(tmp_path / ("a.xml" if isinstance(content, str) else "a.json"), content)
    return read(**flags)

  return annotated


def assert_alike(mask, expected, overlap=0.95):
  assert (mask & expected).sum() >= overlap * (mask | expected).sum()


def test_a_point_past_the_edge_is_clipped_and_kept(tmp_path, read):
  documents.picture(tmp_path / "a.jpg", size=(1024, 30))
  triangle = shape("polygon", [[1005, 0], [1025, 0], [1025, 20]])
  save(tmp_path / "a.json", labelme(triangle, size=(1024, 30)))
  ((_, region),) = read().regions()
  assert region.box[0] + region.box[2] == 1024
  assert region.area() == pytest.approx(19 * 19 / 2, rel=0.06)


def test_a_circle_is_a_disc(annotated):
  mask = only_mask(annotated(labelme(shape("circle", [[20, 15], [26, 23]]))))
  assert_alike(mask, np.hypot(X - 20, Y - 15) < 10)


def test_a_rectangle_may_be_dragged_from_any_corner(annotated):
  assert boxes(annotated(labelme(shape(points=[[12, 3], [2, 9]])))) == [CAT]


@pytest.mark.parametrize("kind", [None, "polygon", "oriented_rectangle", "rotation"])
def test_four_corners_are_a_polygon_in_every_revision_of_labelme(annotated, kind):
  diamond = {"label": "cat", "points": [[20, 0], [35, 15], [20, 30], [5, 15]]}
  document = labelme(diamond | {"shape_type": kind} if kind else diamond, size=None)
  assert_alike(only_mask(annotated(document)), abs(X - 20) + abs(Y - 15) < 15, overlap=0.9)


def test_polygons_of_one_group_and_label_are_one_region(annotated):
  left, right = [[0, 0], [10, 0], [0, 10]], [[30, 0], [40, 0], [40, 10]]
  data = annotated(
    labelme(
      shape("polygon", left, group_id=0),
      shape("polygon", left, "dog", group_id=0),
      shape("polygon", right, group_id=0),
      shape("polygon", right, group_id=None),
    )
  )
  assert boxes(data) == [("cat", (0, 0, 40, 10)), ("dog", (0, 0, 10, 10)), ("cat", (30, 0, 10, 10))]
  assert not data.photos[0].regions[0].mask()[:, 10:30].any()


def test_a_labelme_mask_lies_at_its_first_point(annotated):
  text = base64.b64encode(documents.encoded(HOOK.astype(np.uint8))).decode()
  data = annotated(labelme(shape("mask", [[5.0, 4.0], [7.0, 5.0]], mask=text)))
  np.testing.assert_array_equal(only_mask(data), HOOK_AT_5_4)


def test_lines_and_ignored_shapes_are_listed_but_are_no_fault(annotated):
  data = annotated(labelme(shape(), shape("line"), shape(label="__ignore__")))
  assert boxes(data) == [CAT]
  assert [each.item for each in data.skipped] == ["a.json, shape 2", "a.json, shape 3"]


@pytest.mark.parametrize("document", [labelme(shape(label="猫咪")), voc(name="猫咪")])
def test_gb2312_gives_a_message_about_the_encoding(tmp_path, read, document):
  documents.picture(tmp_path / "a.jpg")
  is_xml = isinstance(document, str)
  text = document if is_xml else json.dumps(document, ensure_ascii=False)
  save(tmp_path / ("a.xml" if is_xml else "a.json"), text.encode("gb2312"))
  with pytest.raises(InputError, match=r"encoding.*UTF-8"):
    read(strict=False)


@pytest.mark.parametrize("encoding", ["gb2312", "utf-16"])
def test_xml_is_read_in_the_encoding_that_it_declares(tmp_path, read, encoding):
  text = f'<?xml version="1.0" encoding="{encoding}"?>' + voc(name="猫咪")
  save(tmp_path / "a.xml", text.encode(encoding))
  assert read(need_images=False).index.names.tolist() == ["猫咪"]


@pytest.mark.parametrize("segmentation", [[], [[]], None, {}, [[2, 3, 12, 9]]])
def test_an_annotation_without_an_outline_is_its_box(annotated, segmentation):
  assert boxes(annotated(coco({"segmentation": segmentation}))) == [CAT]


def test_coco_ids_and_numbers_may_be_text(annotated):
  own = {"image_id": "1", "category_id": 7.0, "bbox": ["2", "3", "10.0", 6]}
  assert boxes(annotated(coco(own))) == [CAT]


@pytest.mark.parametrize("compressed", [False, True])
def test_coco_runs_go_down_the_columns(annotated, compressed):
  text = coco_mask.encode(np.asfortranarray(HOOK_AT_5_4, np.uint8))["counts"].decode()
  runs = {"size": [30, 40], "counts": text if compressed else [155, 1, 28, 2, 28, 1, 985]}
  np.testing.assert_array_equal(only_mask(annotated(coco({"segmentation": runs}))), HOOK_AT_5_4)


def test_lvis_has_only_an_address_and_no_iscrowd(tmp_path, read):
  document = coco({"segmentation": [[2, 3, 12, 3, 12, 9]]})
  document["images"][0]["coco_url"] = "http://images.invalid/train2017/000000000009.jpg"
  del document["images"][0]["file_name"]
  save(tmp_path / "lvis_v1_val.json", document)
  save(tmp_path / "lvis_v1_image_info_test_dev.json", coco(image="absent.jpg"))
  image = documents.picture(tmp_path / "train2017/000000000009.jpg")
  data = read()
  assert (boxes(data), data.photos[0].path) == ([CAT], image)


def test_a_voc_person_keeps_its_own_box(annotated):
  head = f"<part><name>head</name>{bndbox(5, 4, 8, 6)}</part>"
  data = annotated(voc(head + bndbox(2, 3, 25.7, 29), name="person"))
  assert boxes(data) == [("person", (2, 3, 24, 26))]


def test_a_voc_size_of_zero_is_taken_from_the_image(annotated):
  assert annotated(voc(size=(0, 0))).photos[0].width == 40


def test_a_roboflow_polygon_in_voc_is_its_outline(annotated):
  polygon = "<polygon><x1>0</x1><y1>0</y1><x2>40</x2><y2>0</y2><x3>0</x3><y3>30</y3></polygon>"
  assert_alike(only_mask(annotated(voc(bndbox(0, 0, 40, 30) + polygon))), X / 40 + Y / 30 < 1)


def test_cvat_runs_go_along_the_rows(annotated):
  mask = '<mask label="cat" rle="1, 4, 1" left="5" top="4" width="3" height="2"/>'
  np.testing.assert_array_equal(only_mask(annotated(cvat(mask))), HOOK_AT_5_4)


@pytest.mark.parametrize(
  ("element", "inside"),
  [
    ('box xtl="8" ytl="11" xbr="32" ybr="19"', lambda u, v: (abs(u) < 12) & (abs(v) < 4)),
    ('ellipse cx="20" cy="15" rx="12" ry="4"', lambda u, v: np.hypot(u / 12, v / 4) < 1),
  ],
)
def test_cvat_turns_shapes_clockwise(annotated, element, inside):
  mask = only_mask(annotated(cvat(f'<{element} label="cat" rotation="30"/>')))
  turned = (X - 20 + 1j * (Y - 15)) * np.exp(-1j * np.radians(30))
  assert_alike(mask, inside(turned.real, turned.imag), overlap=0.9)


@pytest.mark.parametrize(
  "document",
  [
    coco({"bbox": [8, 11, 24, 8], "attributes": {"rotation": 30}}),
    voc(
      bndbox(8, 11, 32, 19)
      + "<attributes><attribute><name>rotation</name><value>30</value></attribute></attributes>"
    ),
    voc("<robndbox><cx>20</cx><cy>15</cy><w>24</w><h>8</h><angle>0.5236</angle></robndbox>"),
  ],
  ids=["CVAT's COCO", "CVAT's VOC", "roLabelImg"],
)
def test_turned_boxes_in_other_formats_go_clockwise_too(annotated, document):
  turned = (X - 20 + 1j * (Y - 15)) * np.exp(-1j * np.radians(30))
  inside = (abs(turned.real) < 12) & (abs(turned.imag) < 4)
  assert_alike(only_mask(annotated(document)), inside, overlap=0.9)


def test_cvat_joins_grouped_polygons_but_not_grouped_boxes(annotated):
  pieces = ("2,3;5,3;2,9", "12,3;12,9;9,9")
  content = "".join(f'<polygon label="cat" points="{p}" group_id="1"/>' for p in pieces)
  content += '<box label="cat" xtl="2" ytl="3" xbr="12" ybr="9" group_id="2"/>' * 2
  assert boxes(annotated(cvat(content))) == [CAT] * 3


def test_a_cvat_cuboid_is_the_box_around_it(annotated):
  front = 'xtl1="2" ytl1="5" xbl1="2" ybl1="9" xtr1="9" ytr1="5" xbr1="9" ybr1="9"'
  back = 'xtl2="5" ytl2="3" xbl2="5" ybl2="7" xtr2="12" ytr2="3" xbr2="12" ybr2="7"'
  assert boxes(annotated(cvat(f'<cuboid label="cat" {front} {back}/>'))) == [CAT]


def test_a_cvat_track_gives_a_region_in_each_frame_where_it_is_visible(tmp_path, read):
  track = "".join(
    f'<box frame="{frame}" outside="{int(frame == 2)}" xtl="2" ytl="3" xbr="12" ybr="9"/>'
    for frame in range(3)
  )
  content = f'<annotations><version>1.1</version><track label="cat">{track}</track></annotations>'
  save(tmp_path / "annotations.xml", content)
  for frame in range(3):
    documents.picture(tmp_path / f"images/frame_{frame:06}.PNG")
  data = read()
  assert boxes(data) == [CAT, CAT]
  assert data.index.images.tolist() == ["frame_000000.PNG", "frame_000001.PNG"]


def test_labelme_xml_has_polygons_masks_and_deleted_objects(tmp_path, read):
  points = "".join(f"<pt><x>\n{x}\n</x><y>{y}</y></pt>" for x, y in [(2, 3), (12, 3), (12, 9)])
  save(
    tmp_path / "Annotations/street/a.xml",
    "<annotation><filename>\na.jpg\n</filename><folder>street</folder>"
    f"<object><name>\ncat\n</name><polygon><username>x</username>{points}</polygon></object>"
    f"<object><name>dog</name><deleted>1</deleted><polygon>{points}</polygon></object>"
    "<object><name>hook</name><segm><mask>a_mask_0.png</mask></segm></object></annotation>",
  )
  documents.picture(tmp_path / "Images/street/a.jpg")
  documents.picture(tmp_path / "Masks/street/a_mask_0.png", HOOK_AT_5_4)
  assert boxes(read()) == [CAT, ("hook", (5, 4, 3, 2))]


def test_the_format_flag_overrides_recognition(annotated):
  assert boxes(annotated(voc(), format="photos")) == []
  with pytest.raises(InputError, match="no data in the format coco"):
    annotated(voc(), format="COCO")
  with pytest.raises(InputError, match="Choose from labelme_json"):
    annotated(voc(), format="via")


@pytest.mark.parametrize("name", ["labels/a.txt", "via_project.json", "boxes.csv", "a.mat"])
def test_annotations_of_an_unknown_format_are_pointed_out(tmp_path, read, caplog, name):
  documents.picture(tmp_path / "images/a.jpg")
  save(tmp_path / name, "cat 10 10 20 20")
  (skipped,) = read().skipped
  assert name in skipped.item
  assert "Export other annotations as COCO" in caplog.text


def cvat_video(meta, *tracks):
  """Each track is its attributes and a frame, and is named after that frame."""
  box = 'outside="0" xtl="2" ytl="3" xbr="12" ybr="9"'
  tracks = "".join(
    f'<track label="f{n}" {own}><box frame="{n}" {box}/></track>' for own, n in tracks
  )
  return f"<annotations><version>1.1</version><meta>{meta}</meta>{tracks}</annotations>"


def task(size, mode="annotation", more="", tag="task"):
  return f"<{tag}><size>{size}</size><mode>{mode}</mode>{more}</{tag}>"


def project(*tasks):
  own = (
    task(size, mode, f"<id>{i}</id><subset>{s}</subset>") for i, (s, size, mode) in enumerate(tasks)
  )
  return f"<project><tasks>{''.join(own)}</tasks></project>"


FROM_1 = "frame_000001 frame_000002 frame_000003"
FROM_2_BY_2 = "<start_frame>2</start_frame><frame_filter>step=2</frame_filter>"


@pytest.mark.parametrize(
  ("meta", "pictures", "frame", "expected"),
  [
    (task(3), FROM_1, 1, "frame_000002"),
    ("", FROM_1, 1, "frame_000002"),
    (task(3), "owl10 owl2 fox", 1, "owl10"),
    (task(2, more=FROM_2_BY_2), "c e", 4, "e"),
    (task(2, more=FROM_2_BY_2), "a b c d e f", 4, "e"),
    (task(2, more="<start_frame>5</start_frame>", tag="job"), "f g", 6, "g"),
    (task(9, "interpolation"), FROM_1, 1, "frame_000001"),
    (task(3, "interpolation", "<start_frame>1</start_frame>"), FROM_1, 1, "frame_000001"),
  ],
)
def test_a_cvat_frame_is_the_picture_at_its_position(
  tmp_path, read, meta, pictures, frame, expected
):
  save(tmp_path / "annotations.xml", cvat_video(meta, ("", frame)))
  for stem in pictures.split():
    documents.picture(tmp_path / f"images/{stem}.png")
  assert [photo.path.stem for photo in read().photos] == [expected]


@pytest.mark.parametrize(("mode", "first"), [("annotation", 1), ("interpolation", 0)])
def test_cvat_frames_start_again_in_each_subset(tmp_path, read, mode, first):
  meta = project(("day", 2, mode), ("day", 1, mode), ("night", 3, mode))
  tracks = [('task_id="1" subset="day"', 2), ('task_id="2" subset="night"', 0), ('task_id="0"', 0)]
  save(tmp_path / "annotations.xml", cvat_video(meta, *tracks))
  for subset, number in itertools.product(["day", "night"], range(first, first + 3)):
    documents.picture(tmp_path / f"images/{subset}/frame_{number:06}.png")
  assert [(photo.id, region.name) for photo, region in read().regions()] == [
    (f"day/frame_{first:06}.png", "f0"),
    (f"day/frame_{first + 2:06}.png", "f2"),
    (f"night/frame_{first:06}.png", "f0"),
  ]


@pytest.mark.parametrize(
  "meta", [task(3), project(("a", 1, "annotation"), ("a", 1, "annotation"))], ids=["count", "tasks"]
)
def test_cvat_frames_that_cannot_be_paired_are_refused(tmp_path, read, meta):
  save(tmp_path / "annotations.xml", cvat_video(meta, ('task_id="0"', 0)))
  for stem in ("fox", "owl"):
    documents.picture(tmp_path / f"images/a/{stem}.png")
  with pytest.raises(InputError, match="CVAT for images"):
    read(strict=False)


def test_a_coco_annotation_without_a_shape_labels_the_whole_image(annotated):
  document = coco({}, {"bbox": None}, {"bbox": []})
  del document["annotations"][1]["bbox"]
  document["annotations"].append({"image_id": 1, "category_id": 7, "bbox_relative": [0, 0, 0.5, 1]})
  assert [(region.box, region.whole_image) for _, region in annotated(document).regions()] == [
    (CAT[1], False),
    ((0, 0, 40, 30), True),
    ((0, 0, 20, 30), False),
  ]


def detections(*found, **more):
  usual = {"category": "1", "conf": 0.9, "bbox": [0.05, 0.1, 0.25, 0.2]}
  images = [{"file": "a.jpg", "detections": [usual | own for own in found]}]
  return {"images": images, "detection_categories": {"1": "animal"}, **more}


@pytest.mark.parametrize("name", ["a.json", "a.csv"])
def test_a_box_may_be_on_a_frame_of_a_clip(tmp_path, name):
  path = clips.write(tmp_path / "a.avi", clips.walk(9))
  frames = [{"id": n, "file_name": "a.avi", "frame": n} for n in (0, 7, 30)]
  found = [{"image_id": n, "category_id": 1, "bbox": [n, 2, 30, 20]} for n in (0, 7, 30)]
  document = {"images": frames, "annotations": found, "categories": [{"id": 1, "name": "fox"}]}
  rows = "".join(f"a.avi,fox,{n},2,30,20,{n}\n" for n in (0, 7, 30))
  (tmp_path / "a.json").write_text(json.dumps(document))
  (tmp_path / "a.csv").write_text(f"image,name,x,y,width,height,frame\n{rows}")
  data = reading.read(reading.DataSpec(tmp_path / name))
  assert [(photo.id, photo.path, photo.frame, region.box) for photo, region in data.regions()] == [
    (f"a.avi, frame {n}", path, n, (n, 2, 30, 20)) for n in (0, 7)
  ]
  assert "has no frame 30" in data.skipped[0].reason


def test_megadetector_gives_its_confident_boxes_and_species(annotated):
  sure, unsure = ({"classifications": [["3", confidence]]} for confidence in (0.9, 0.3))
  document = detections(sure, unsure, {"conf": 0.1}, {"conf": 0.19})
  document["images"] += [{"file": "b.mp4", "detections": []}, {"file": "c.jpg", "failure": "cut"}]
  data = annotated(document | {"classification_categories": {"3": "cat"}}, strict=False)
  assert (data.format, boxes(data)) == ("megadetector", [CAT, ("animal", CAT[1])])
  assert [(each.item, each.count) for each in data.skipped] == [
    ("a.json, b.mp4", 1),
    ("a.json, image 3", 1),
    ("a.json, 2 detections", 2),
  ]


@pytest.mark.parametrize(
  ("info", "threshold"),
  [
    ({"detector": "megadetector_v2.pb"}, 0.8),
    ({"detector": "MDV3"}, 0.8),
    ({"detector": "md_v4.1.0.pb"}, 0.8),
    ({"detector": r"C:\survey_v2\md_v5a.0.0.pt"}, 0.2),
    ({"detector": "md_v1000.0.0-redwood.pt"}, 0.3),
    ({"detector": "MDv1000"}, 0.3),
    ({"detector": "md_v1000.0.0-cedar.pt"}, 0.2),
    ({"detector": "MDV4", "detector_metadata": {"typical_detection_threshold": 0.6}}, 0.6),
  ],
)
def test_megadetectors_threshold_is_that_of_its_version(annotated, info, threshold):
  below = {"conf": threshold - 0.01, "bbox": [0, 0, 1, 1]}
  data = annotated(detections(below, {"conf": threshold}, info=info))
  assert boxes(data) == [("animal", CAT[1])]


@pytest.mark.parametrize(
  ("wrapped", "found"),
  [
    (True, {"category": "1", "conf": 0.9, "bbox": [0.05, 0.1, 0.25, 0.2]}),
    (False, {"category": "animal", "confidence": 0.9, "bbox": [2, 3, 12, 9]}),
  ],
  ids=["a checkpoint", "Microsoft's command"],
)
def test_megadetectors_other_outputs_list_no_categories(tmp_path, read, wrapped, found):
  documents.picture(tmp_path / "a.jpg")
  listed = [{"file": "a.jpg", "detections": [found]}]
  save(tmp_path / "a.json", json.dumps({"images": listed} if wrapped else listed))
  assert boxes(read()) == [("animal", CAT[1])]


@pytest.mark.parametrize(
  ("orientation", "quarter_turns"),
  [(1, 0), (2, 0), (3, 2), (4, 0), (5, 0), (6, -1), (7, 0), (8, 1)],
)
def test_megadetector_applies_turns_and_no_mirrorings(tmp_path, read, orientation, quarter_turns):
  seen = np.zeros((30, 40), np.uint8)
  seen[3:9, 2:12] = 255
  documents.picture(tmp_path / "a.jpg", np.rot90(seen, -quarter_turns), orientation=orientation)
  save(tmp_path / "a.json", detections({}))
  data = read()
  assert boxes(data) == [("animal", CAT[1])]
  np.testing.assert_array_equal(images.load(data.photos[0])[..., 0] > 127, seen > 0)


def test_a_crowd_is_no_object(annotated):
  runs = {"size": [30, 40], "counts": [0, 1200]}
  data = annotated(coco({"iscrowd": 0}, {"iscrowd": 1, "segmentation": runs}, {"iscrowd": True}))
  assert boxes(data) == [CAT]
  assert [(each.item, each.count) for each in data.skipped] == [("a.json, 2 annotations", 2)]


def test_a_mask_painted_in_cvat_is_no_crowd(annotated):
  runs = {"size": [30, 40], "counts": [155, 1, 28, 2, 28, 1, 985]}
  painted = {"iscrowd": 1, "segmentation": runs, "attributes": {"occluded": False}}
  np.testing.assert_array_equal(only_mask(annotated(coco(painted))), HOOK_AT_5_4)


@pytest.mark.parametrize("categories", [0, 1000])
def test_a_coco_file_may_be_called_notes(tmp_path, read, categories):
  documents.picture(tmp_path / "a.jpg")
  document = dict(reversed(coco().items()))  # The categories come first.
  document["categories"] += [{"id": 10 + n, "name": f"kind {n}"} for n in range(categories)]
  save(tmp_path / "notes.json", document)
  assert boxes(read()) == boxes(read("notes.json", format="coco")) == [CAT]


def test_the_models_own_guesses_are_not_taken_for_truth(tmp_path, read):
  documents.picture(tmp_path / "a.jpg")
  guess = {"source": "model", "score": 0.9, "bbox": [0, 0, 5, 5]}
  save(tmp_path / "a.json", coco({"source": "mark"}, guess))
  rows = ["image,name,x,y,width,height,decision,source", "a.jpg,cat,2,3,10,6,yes,mark"]
  save(tmp_path / "a.csv", "\n".join([*rows, "a.jpg,cat,0,0,5,5,unsure,model"]))
  for data in map(read, ["a.json", "a.csv"]):
    assert boxes(data) == [CAT]
    assert ["prediction" in each.reason for each in data.skipped] == [True]
