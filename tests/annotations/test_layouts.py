"""Images and splits are found where tools put them."""

import base64
import os
from pathlib import PureWindowsPath

import pytest

from comparative_sim.annotations import assembly, reading
from comparative_sim.errors import InputError
from comparative_sim.photos import files, images
from comparative_sim.photos.regions import Photo, Region
from tests.annotations import writers
from tests.annotations.documents import CAT, boxes, coco, labelme, picture, voc
from tests.annotations.writers import save


def sides(dataset):
  return {photo.path.stem: photo.split for photo in dataset.photos}


@pytest.mark.parametrize(
  ("annotation", "stated", "image", "data"),
  [
    ("set/json/a.json", r"..\images\a.jpg", "set/images/a.jpg", "set/json"),
    ("set/json/a.json", r"..\..\far\a.jpg", "far/a.jpg", "set/json/a.json"),
    ("a.json", r"C:\Users\kim\Desktop\a.jpg", "a.jpg", ""),
    ("a.json", "a.jpg", "A.JPEG", ""),
    ("renamed.json", "a.jpg", "renamed.png", ""),
    ("a.v2.json", "a.v2.jpg", "pictures/a.v2.jpg", ""),
    ("Annotations/a.xml", "a", "JPEGImages/a.jpg", "Annotations"),
    ("annotations/instances_val2017.json", "a.jpg", "val2017/a.jpg", "annotations"),
    ("annotations/instances_default.json", "a.jpg", "images/default/a.jpg", "annotations"),
    ("annotations/instances.json", "shots/a.jpg", "shots/a.jpg", "annotations/instances.json"),
    ("instances.json", "/data/upload/1/a.jpg", "images/a.jpg", "instances.json"),
    ("instances.json", "a.jpg", "data/a.jpg", ""),
    ("instances.json", "/data/upload/1/3fa85f64-my_a_1.jpg", "images/my a (1).jpg", ""),
    ("instances.json", "images/3fa85f64__a.jpg", "a.jpg", ""),
    ("instances.json", "/data/local-files/?d=my%20a.jpg", "my a.jpg", ""),
    ("instances.json", "a.jpg", "images/3fa85f64-a.jpg", ""),
  ],
)
def test_the_image_is_found(tmp_path, read, annotation, stated, image, data):
  write = voc if annotation.endswith(".xml") else coco if "instances" in annotation else labelme
  save(tmp_path / annotation, write(image=stated))
  expected = picture(tmp_path / image)
  assert [photo.path for photo in read(data).photos] == [expected]


def test_the_images_flag_settles_which_image_is_meant(tmp_path, read):
  save(tmp_path / "instances.json", coco())
  _, night = picture(tmp_path / "day/a.jpg"), picture(tmp_path / "night/a.jpg")
  with pytest.raises(InputError, match=r"could be .* --images"):
    read()
  assert read(images=night.parent).photos[0].path == night


def test_a_file_does_not_borrow_the_image_of_its_namesake(tmp_path, read):
  for folder in ("day", "night"):
    save(tmp_path / folder / "a.xml", voc(name=folder))
  picture(tmp_path / "day/a.jpg")
  data = read(strict=False)
  assert data.index.names.tolist() == ["day"]
  assert data.skipped[0].item == "night/a.xml"


def test_an_embedded_image_serves_when_the_file_is_gone(tmp_path, read):
  image = picture(tmp_path / "elsewhere/a.png")
  save(tmp_path / "set/a.json", labelme(imageData=base64.b64encode(image.read_bytes()).decode()))
  original = images.load(reading.read_photos(image).photos[0])
  assert (images.load(read("set").photos[0]) == original).all()


def test_annotations_alone_can_be_inspected(tmp_path, read):
  save(tmp_path / "instances.json", coco())
  data = read(need_images=False)
  assert (boxes(data), data.photos[0].path) == ([CAT], None)
  with pytest.raises(InputError, match=r"a\.jpg was not found.*--images"):
    read(strict=False)


def test_a_search_that_was_written_among_photographs_hides_none_of_them(tmp_path, read):
  picture(tmp_path / "trip/a.jpg")
  for name in ("ranking.csv", "photos.csv"):
    save(tmp_path / "trip" / name, "image,category,score\na.jpg,cat,1")
  save(tmp_path / "trip/hits.json", "{}")
  data = read()
  assert (data.index.names.tolist(), data.skipped) == (["trip"], ())


def test_clutter_is_not_read_and_its_folders_are_named(tmp_path, read):
  picture(tmp_path / "a.jpg")
  save(tmp_path / "a.xml", voc())
  for name in ["._a.xml", ".DS_Store", "Thumbs.db", "__MACOSX/b.xml", "a.xml~", "~$a.xml"]:
    save(tmp_path / name, b"\0\5\x16\7")
  for folder in ("#recycle", "#snapshot", "@Recycle", "$Recycle.Bin", ".Trash-1000", "~snapshot"):
    picture(tmp_path / folder / "b.jpg")
  for folder in ("FOUND.000", "Trip Smart Previews.lrdata/0"):
    picture(tmp_path / folder / "b.jpg")
  save(tmp_path / ".ipynb_checkpoints/a-checkpoint.xml", voc())
  (tmp_path / "loop").symlink_to(tmp_path)
  save(tmp_path / ".old/a.xml", voc())
  folders = sorted(each.name for each in tmp_path.iterdir() if each.is_dir())
  save(tmp_path / "run/config.json", "{}")
  save(tmp_path / "run/checkpoint/manifest.json", "{}")
  data = read()
  assert boxes(data) == [CAT]
  assert [each.item for each in data.skipped] == [f"{each}, the whole folder" for each in folders]


@pytest.mark.parametrize("format", writers.FORMATS)
def test_boxes_and_their_split_survive_each_format(tmp_path, read, format):
  photos = [
    Photo("", picture(tmp_path / f"{stem}.jpg"), 40, 30, (Region(name, (x, 1, 9, 29)),), split)
    for stem, name, x, split in [("a", "R&D <é>", 0, "train"), ("b", "猫", 31, "test")]
  ]
  data = read(writers.write(format, tmp_path / "copy", photos))
  assert data.format == format
  assert sorted((p.split, p.regions) for p in data.photos) == sorted(
    (p.split, p.regions) for p in photos
  )


def test_a_roboflow_export_trains_on_train_and_valid(tmp_path, read):
  for folder in ("train", "valid", "test"):
    picture(tmp_path / folder / f"{folder}_jpg.rf.01.jpg")
    save(tmp_path / folder / "_annotations.coco.json", coco(image=f"{folder}_jpg.rf.01.jpg"))
  assert [photo.split for photo in read().photos] == ["test", "train", "train"]


def test_the_coco_download_is_tested_on_val(tmp_path, read):
  for subset in ("train2017", "val2017"):
    picture(tmp_path / subset / "a.jpg")
    for task in ("instances", "captions", "person_keypoints"):
      save(tmp_path / f"annotations/{task}_{subset}.json", coco())
  assert [(photo.id, photo.split, len(photo.regions)) for photo in read().photos] == [
    ("train2017/a.jpg", "train", 1),
    ("val2017/a.jpg", "test", 1),
  ]


@pytest.mark.parametrize("data", ["", "VOC2012", "VOC2012/Annotations"])
def test_a_voc_tree_is_split_by_its_main_lists(tmp_path, read, data):
  root = tmp_path / "VOC2012"
  for stem in "abc":
    picture(root / f"JPEGImages/{stem}.jpg")
    save(root / f"Annotations/{stem}.xml", voc(image=f"{stem}.jpg"))
  lists = {
    "Main/train": "a\r\nb\r\n",
    "Main/val": "c",
    "Main/trainval": "a\nb\nc",
    "Main/train_val": "a -1\nb 1",  # Which images of val show a train.
    "Segmentation/val": "a",
  }
  for name, content in lists.items():
    save(root / f"ImageSets/{name}.txt", content)
  assert sides(read(data)) == {"a": "train", "b": "train", "c": "test"}


@pytest.mark.parametrize("listed", ["7", ""], ids=["a spreadsheet took the zeros", "empty"])
def test_a_list_that_names_no_image_gets_a_warning(tmp_path, read, caplog, listed):
  save(tmp_path / "0007.xml", voc(image="0007.jpg"))
  save(tmp_path / "test.txt", listed)
  assert read(need_images=False).photos[0].split is None
  assert "test.txt names none of the images" in caplog.text


def test_test_data_is_tested_on_and_never_trained_on(tmp_path, read):
  save(tmp_path / "first.json", coco(image="a.jpg"))
  save(tmp_path / "b.xml", voc(image="b.jpg"))
  for stem in "ab":
    picture(tmp_path / f"{stem}.jpg")
  assert sides(read("first.json", test_data=tmp_path / "b.xml")) == {"a": "train", "b": "test"}


@pytest.mark.parametrize(
  ("layout", "expected"),
  [
    ("cat dog/young", "cat:None dog:None"),
    ("archive/images/cat archive/images/dog", "cat:None dog:None"),
    ("bus train", "bus:None train:None"),
    ("invalid valid", "invalid:None valid:None"),
    ("bullet_train test_tube", "bullet_train:None test_tube:None"),
    ("bus/red train/steam", "bus:None train:None"),
    ("train/bus train/train test/train", "bus:train train:train train:test"),
    ("cat/train cat/val dog/train", "cat:train cat:test dog:train"),
    ("Training/cat Training/dog Validation/cat", "cat:train dog:train cat:test"),
    ("train/train/cat train/train/dog test/test/cat", "cat:train dog:train cat:test"),
    ("seg_train/seg_train/sea seg_test/seg_test/ice", "sea:train ice:test"),
    ("train/cat train/dog test", "cat:None dog:None"),
    ("with_mask without_mask", "with_mask:None without_mask:None"),
    ("cat/images dog/images", "cat:None dog:None"),
    ("archive/mirror archive/picture", "mirror:None picture:None"),
    ("StationA/fox StationA/owl StationB/fox", "fox:None owl:None fox:None"),
    ("site_1/cam1/fox site_1/cam2/owl site_2/cam1/fox", "fox:None owl:None fox:None"),
    ("B04/fox B04/owl C11/fox C11/owl", "fox:None owl:None fox:None owl:None"),
    ("2024-05/fox 2024-06/owl", "fox:None owl:None"),
    ("train/cam1/fox train/cam2/owl test/cam3/fox", "fox:train owl:train fox:test"),
    ("fox/StationA fox/StationB owl/StationA", "fox:None fox:None owl:None"),
    ("cat/old cat/young dog/old dog/young", "cat:None cat:None dog:None dog:None"),
    ("camera/old card/new", "camera:None card:None"),
    ("001/a 002/b", "001:None 002:None"),
    ("2023 2024", "2023:None 2024:None"),
    ("train/frame train/wheel test/frame", "frame:train wheel:train frame:test"),
  ],
)
def test_class_folders(tmp_path, read, layout, expected):
  for number, folder in enumerate(layout.split()):
    picture(tmp_path / folder / f"{number}.png")
  found = sorted(read().regions(), key=lambda pair: pair[0].path.name)
  assert " ".join(f"{region.name}:{photo.split}" for photo, region in found) == expected
  assert {region.box for _, region in found} == {(0, 0, 40, 30)}


def test_crops_are_whole_images_of_one_name(tmp_path):
  picture(tmp_path / "test/a.jpg")
  assert boxes(reading.read_crops(tmp_path, " snow  cat")) == [("snow cat", (0, 0, 40, 30))]


@pytest.mark.parametrize(("data", "message"), [("absent", "does not exist"), ("", "no data in a")])
def test_a_wrong_path_is_refused(read, data, message):
  with pytest.raises(InputError, match=message):
    read(data)


def test_a_doubtful_level_of_folders_is_pointed_out_and_can_be_chosen(tmp_path, read, caplog):
  for folder in ("Kruger/fox", "Kruger/owl", "Etosha/fox", "Etosha/owl"):
    picture(tmp_path / folder / "a.png")
  assert set(read().index.names) == {"Kruger", "Etosha"}
  assert "such as fox, owl, give --class_level=2" in caplog.text
  assert set(read(class_level=2).index.names) == {"fox", "owl"}
  with pytest.raises(InputError, match="has 2 levels"):
    read(class_level=3)


@pytest.mark.parametrize(
  ("stated", "present"),
  [
    (["east/a.jpg", "west/a.jpg"], "east/a.jpg"),
    (["a.jpg", "a.png"], "a.jpg"),
    (["20240101-a.jpg", "20240102-a.jpg"], "20240101-a.jpg"),
  ],
)
def test_a_listed_image_does_not_borrow_another_listed_one(tmp_path, read, stated, present):
  save(tmp_path / "tags.csv", "image,name\n{},fox\n{},owl".format(*stated))
  picture(tmp_path / present)
  assert read(strict=False).index.names.tolist() == ["fox"]


def test_files_that_are_not_read_are_counted_by_suffix(tmp_path, read):
  for name in ("a.jpg", "b.png"):
    picture(tmp_path / name)
  save(tmp_path / "a.xml", voc())
  for name in ("a.CR2", "parts/a.mat", "parts/b.MAT", "README", "val.txt"):
    save(tmp_path / name, "a")
  assert [(each.item, each.count) for each in read().skipped] == [
    ("2 .mat files (parts/a.mat, ...)", 2),
    ("1 other file (README)", 1),
    ("1 .cr2 file (a.CR2)", 1),
    ("1 .png file (b.png)", 1),
  ]


def test_the_photographs_of_a_folder_are_listed_without_opening_them(tmp_path, read, monkeypatch):
  names = "b/a.JPG a.nef a.wav b.WAV locked/c.jpg #recycle/d.jpg"
  for name in [*names.split(), "b/ranking.csv"]:
    save(tmp_path / name, "12345")
  (tmp_path / "drive").symlink_to(tmp_path / "unplugged")

  def scandir(path, scandir=os.scandir):
    if str(path).endswith("locked"):
      raise PermissionError(13, "Permission denied")
    return scandir(path)

  monkeypatch.setattr(os, "scandir", scandir)
  listing = files.photographs(tmp_path)
  assert [each[:2] for each in listing.photographs] == [("a.nef", 5), ("b/a.JPG", 5)]
  assert listing.passed_over == {".wav": 2, ".csv": 1}
  assert listing.unreadable.keys() == {"drive", "locked"}
  with pytest.raises(InputError, match="locked: the folder cannot be listed"):
    read()


def test_images_may_lie_on_two_windows_drives():
  paths = map(PureWindowsPath, [r"C:\train\a.jpg", r"D:\test\a.jpg"])
  found = [assembly.UnsettledPhoto(Photo("a.jpg", path, 4, 3), None) for path in paths]
  assert [photo.id for photo in assembly.settle(found)] == ["C:/train/a.jpg", "D:/test/a.jpg"]
