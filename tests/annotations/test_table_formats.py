"""Tables of boxes and of tags."""

import pytest

from comparative_sim.annotations import reading, sheets
from comparative_sim.errors import InputError
from tests.annotations.documents import CAT, boxes, picture
from tests.annotations.writers import save


@pytest.fixture
def tabled(tmp_path, read):
  """Reads a table that lies beside the folder of a.jpg and b.jpg."""
  for stem in "ab":
    picture(tmp_path / f"images/{stem}.jpg")

  def tabled(text, data="", **flags):
    save(tmp_path / "table.csv", text)
    return read(data, **flags)

  return tabled


@pytest.mark.parametrize("data", ["", "table.csv"])
@pytest.mark.parametrize(
  "text",
  [
    "image,name,x,y,width,height,area\na.jpg,cat,2,3,10,6,60",
    "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,40,30,cat,2,3,12,9",
    "images/a.jpg,2,3,12,9,cat\nimages/b.jpg,,,,,",
    "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name\ncat,2,3,10,6,a.jpg",
    "Boxes;;\n\nFile Name;Label;Left;Top;W;H;Age\nA.JPG;cat;2,0;3;10;5,9;4\n;;",
    "image_id,class,x_center,y_center,w,h\na,cat,0.175,0.2,0.25,0.2",
    "ImageID,LabelName,Confidence,XMin,XMax,YMin,YMax\na,cat,1,0.05,0.3,0.1,0.3\na,dog,0,0,1,0,1",
    "cat,2,3,10,6,a.jpg,40,30",
    "relative_path,label,bbox_left,bbox_top,bbox_right,bbox_bottom\nimages/a.jpg,cat,2,3,12,9",
    "Picture,Label,X (px),Y (px),Width (px),Height (px)\na.jpg,cat,2,3,10,6",
    "img_path,class,x0,y0,x1,y1\na.jpg,cat,2,3,12,9\nb.jpg,NA,NA,NA,NA,NA",
    "MaskPath,ImageID,LabelName,BoxXMin,BoxXMax,BoxYMin,BoxYMax\nm.png,a,cat,0.05,0.3,0.1,0.3",
  ],
  ids=[
    *("inspect", "Roboflow", "RetinaNet", "makesense", "typed", "centres", "Open Images"),
    *("early makesense", "AddaxAI", "units", "R", "Open Images' masks"),
  ],
)
def test_each_kind_of_table_gives_the_box(tabled, text, data):
  found = tabled(text, data)
  assert (found.format, boxes(found)) == ("boxes", [CAT])
  assert not found.photos[0].regions[0].whole_image


@pytest.mark.parametrize(
  "text",
  [
    "image,label\na.jpg,cat\na.jpg,red fox\nb.jpg,",
    'File,Tags,Year\na.jpg,"cat, red fox",2024',
    "id,breed\na,cat; red fox",
    "name,labels\na.jpg,\"['cat', 'red fox']\"",
    "filename, cat, dog, red fox\na.jpg, 1, 0, 1\nb.jpg, 0, 0, 0",
    "RelativePath,File,Species\nimages,a.jpg,cat|red fox",
    "a.jpg,cat\na.jpg,red fox\na.jpg,cat",
    "image,tag 1,tag 2\na.jpg,cat,red fox\nb.jpg,NA,",
    "fname,cat,dog,red fox\na.jpg,1,-1,1",
    "image,cat,red fox,notes\na.jpg,x,1E+00,blurred\nb.jpg,,,",
    'id,image,choice\n1,/data/upload/1/3fa85f64-a.jpg,"{""choices"": [""cat"", ""red fox""]}"',
  ],
)
def test_each_kind_of_table_gives_the_tags(tabled, text):
  data = tabled(text)
  assert (data.format, data.index.names.tolist()) == ("tags", ["cat", "red fox"])
  assert all(r.whole_image and r.box == (0, 0, 40, 30) for _, r in data.regions())


def test_open_images_codes_become_names_and_its_files_the_split(tmp_path, read):
  save(tmp_path / "oidv7-class-descriptions.csv", "LabelName,DisplayName\n/m/01,cat")
  for subset in ("train", "validation"):
    picture(tmp_path / subset / f"{len(subset)}.jpg")
    row = f"ImageID,LabelName,XMin,XMax,YMin,YMax\n{len(subset)},/m/01,0.05,0.3,0.1,0.3"
    save(tmp_path / f"{subset}-annotations-bbox.csv", row)
  data = read()
  assert (boxes(data), data.index.is_test.tolist(), data.skipped) == ([CAT] * 2, [False, True], ())


def test_a_long_table_is_recognised_from_its_start_and_refused_past_the_limit(tabled, monkeypatch):
  text = "\ufeffimage,name\n" + "a.jpg,猫\n" * 9
  monkeypatch.setattr(sheets, "_HEAD_BYTES", 31)  # Inside a letter.
  assert tabled(text).index.names.tolist() == ["猫"]
  monkeypatch.setattr(sheets, "MAX_BYTES", 50)
  with pytest.raises(InputError, match="the limit for a table"):
    tabled(text)


def test_a_box_of_noughts_and_ones_is_in_fractions(tabled):
  assert boxes(tabled("image,name,xmin,ymin,xmax,ymax\na,cat,0,0,1,1")) == [("cat", (0, 0, 40, 30))]


def test_an_unknown_title_holds_the_names_only_in_a_table_that_is_named(tabled):
  assert tabled("Photo,Animal\na.jpg,cat", "table.csv").index.names.tolist() == ["cat"]
  assert tabled("Photo,Caption\na.jpg,A cat sleeps").format == "photos"


def test_a_table_may_lie_far_from_its_photographs(tmp_path):
  first, _ = (picture(tmp_path / f"disk/photos/{site}/a.jpg") for site in ("north", "south"))
  save(tmp_path / "notes/tags.csv", "image,name,count\nnorth/a.jpg,cat,2")
  data = reading.read(reading.DataSpec(tmp_path / "notes/tags.csv", images=first.parents[1]))
  assert [(photo.path, region.name) for photo, region in data.regions()] == [(first, "cat")]


def test_a_column_may_give_the_split(tabled):
  assert tabled("image,name,split\na,cat,Test\nb,cat,train").index.is_test.tolist() == [True, False]


def test_a_table_with_many_more_numbers_holds_features(tabled, tmp_path):
  text = "image,name," + ",".join("abcdefgij") + "\na.jpg,cat" + ",1" * 9
  assert tabled(text, "table.csv").format == "csv"
  assert tabled(text.replace("\n", ",x1,y1,x2,y2\n") + ",2,3,12,9", "table.csv").format == "csv"
  assert tabled(text, "table.csv", images=tmp_path / "images").format == "tags"


def test_class_folders_are_kept_unless_a_table_says_something_else(tmp_path, read, caplog):
  for name in ("north/a.jpg", "south/b.jpg"):
    picture(tmp_path / name)
  save(tmp_path / "notes.csv", "file,label\na.jpg,0\nb.jpg,1")
  assert read().format == "folders" and "give --format=tags" in caplog.text
  save(tmp_path / "notes.csv", "file,label\na.jpg,fox\nb.jpg,owl")
  assert read().index.names.tolist() == ["fox", "owl"]


@pytest.mark.parametrize(
  ("text", "message"),
  [
    ('image,name,bbox\na.jpg,cat,"[2, 3, 10, 6]"', "has the column 'bbox', but no whole box"),
    ("image,name,x,y,w,h\na.jpg,cat,2,3,,6", "row 2: '' is not a number"),
    ("image,name,x,y,w,h\na.jpg,,2,3,10,6", "row 2: it has no name"),
    ("image,name,x,y,w,h\na.jpg,cat,2,5,3,10,6", "row 2: it has more cells"),
    ("image,name,x,y,w,h\na.jpg,cat,.1,.1,.2,.3\nb.jpg,cat,0,0,9,.3", "row 3: .* fractions"),
    ('image,label\na.jpg,"[{""x"": 5, ""y"": 10}]"', "row 2: .* From Label Studio, export COCO"),
    ("image,cat\na.jpg,1\nb.jpg,?\nc.jpg,0", "row 3: '\\?' stands where 0 or 1"),
    ("image,name\na.jpg,cat\n,dog", "row 3: it names no image"),
    ("image,name,split\na.jpg,cat,dev", "row 2: its split is 'dev'"),
  ],
)
def test_a_bad_table_is_refused_with_its_place(tabled, text, message):
  with pytest.raises(InputError, match=message):
    tabled(text)
