"""What is made for sending holds nothing that the user did not mean to send."""

import io
import json
import shutil
import subprocess

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, PngImagePlugin

from comparative_sim.export import stripping
from tests.export.world import BOX, files, scene

Tag = ExifTags.Base
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/">SECRET place</x:xmpmeta>'


def exif(orientation=1):
  tags = Image.Exif()
  tags.update({Tag.Make: "Acme", Tag.Model: "Trail 1", Tag.ImageDescription: "SECRET site"})
  tags[Tag.Orientation] = orientation
  tags[ExifTags.IFD.Exif] = {Tag.BodySerialNumber: "SECRET7", Tag.MakerNote: b"SECRET label"}
  tags[ExifTags.IFD.GPSInfo] = {1: "N", 2: (52.0, 5.0, 7.0), 3: "E", 4: (5.0, 45.0, 1.0)}
  return tags.tobytes()


def segment(marker, body):
  return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body


def jpeg(picture, **how):
  picture.save(stream := io.BytesIO(), "JPEG", **how)
  return stream.getvalue()


def save_jpeg(picture, path, **how):
  """With a thumbnail in JFIF, IPTC, a comment before the last scan, and a preview after the end."""
  content = jpeg(picture, exif=exif(), xmp=XMP, comment="SECRET", icc_profile=b"SECRET", **how)
  preview = jpeg(picture.resize((8, 8)), comment="SECRET")
  extra = segment(0xE0, b"JFXX\0\x10" + preview) + segment(0xED, b"Photoshop 3.0\0SECRET")
  head, scan, tail = content[2:].rpartition(b"\xff\xda")
  path.write_bytes(content[:2] + extra + head + segment(0xFE, b"SECRET") + scan + tail + preview)


def save_png(picture, path):
  (texts := PngImagePlugin.PngInfo()).add_text("Comment", "SECRET")
  texts.add(b"prIv", b"SECRET", after_idat=True)
  picture.save(path, exif=exif(), pnginfo=texts)
  path.write_bytes(path.read_bytes() + b"SECRET")


COPIED = {
  "tagged.jpg": lambda picture, path: picture.save(path, exif=exif()),
  "everything.jpg": save_jpeg,
  "progressive.jpg": lambda *given: save_jpeg(*given, progressive=True, restart_marker_blocks=2),
  "rgb.jpg": lambda *given: save_jpeg(*given, keep_rgb=True),
  "two.mpo": lambda p, path: p.save(path, exif=exif(), save_all=True, append_images=[p]),
  "texts.png": save_png,
}
MADE_ANEW = {
  "turned.jpg": lambda p, path: p.rotate(180).save(path, exif=exif(3), comment="SECRET"),
  "web.webp": lambda picture, path: picture.save(path, exif=exif(), xmp=XMP),
  "scan.tif": lambda picture, path: picture.save(path, exif=exif()),
  "old.gif": lambda picture, path: picture.save(path, comment="SECRET"),
  "phone.heic": lambda p, path: pillow_heif.from_pillow(p).save(path, exif=exif(), xmp=XMP),
}


@pytest.fixture
def tagged(world):
  for name, save in (COPIED | MADE_ANEW).items():
    world.add(name, ("serval", BOX), save=save, camera="Acme Trail 1 SECRET7")
  return world


def everything(folder):
  """The name and content of each file, the hidden ones too."""
  found = (path for path in folder.rglob("*") if path.is_file())
  return b"\n".join(bytes(path.relative_to(folder)) + path.read_bytes() for path in found)


def picture_of(name, out):
  [path] = out.glob(f"images/*/{name.partition('.')[0]}_*")
  return path


@pytest.mark.parametrize("format", ["coco", "yolo"])
def test_the_pictures_hold_their_pixels_and_no_more(format, tagged, out):
  tagged.export(format, out)
  assert b"SECRET" not in everything(out)
  assert "Acme Trail 1\n" in (out / "originals.csv").read_text()
  for name in COPIED:
    with Image.open(picture_of(name, out)) as copy, Image.open(tagged.root / name) as original:
      np.testing.assert_array_equal(copy, original, name)
  with Image.open(picture_of("turned", out)) as copy:
    assert copy.getpixel((20, 40))[0] > 240


def test_a_table_of_predictions_has_serial_numbers_only_on_request(tagged, out):
  assert "Acme Trail 1\n" in tagged.export("csv", out, predicted=[]).path.read_text()
  assert b"SECRET" not in everything(out)
  assert "SECRET7" in tagged.export("csv", out, predicted=[], keep_metadata=True).path.read_text()


@pytest.mark.skipif(not shutil.which("exiftool"), reason="exiftool is not installed")
def test_exiftool_finds_only_how_the_pixels_are_stored(tagged, out):
  tagged.export("yolo", out)
  command = ["exiftool", "-json", "-G", "-a", "-u", "-ee", "-r", out / "images"]
  found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
  groups = {key.partition(":")[0] for each in found for key in each}
  assert len(found) == len(tagged.photographs)
  assert groups == {"SourceFile", "ExifTool", "File", "JFIF", "APP14", "PNG", "Composite"}
  assert not [key for each in found for key in each if "Warning" in key or "Comment" in key]


def test_the_metadata_can_be_kept_and_exporting_again_takes_it_out(tagged, out):
  tagged.export("yolo", out, keep_metadata=True)
  assert picture_of("tagged", out).read_bytes() == (tagged.root / "tagged.jpg").read_bytes()
  for name in (COPIED | MADE_ANEW).keys() - {"old.gif"}:
    with Image.open(picture_of(name, out)) as copy:
      assert copy.getexif().get_ifd(ExifTags.IFD.GPSInfo)[2] == (52, 5, 7), name
      assert copy.getexif().get(Tag.Orientation, 1) == 1
  for name in ("tagged.jpg", "turned.jpg"):  # One last copy stays in the set, and one leaves it.
    (tagged.root / name).unlink()
  tagged.take_back(1)
  assert len(tagged.export("coco", out).kept) == 1
  assert b"SECRET" not in everything(out)
  assert len(files(out / "images")) == len(tagged.photographs) - 1


@pytest.mark.parametrize("format", ["coco", "yolo", "csv", "megadetector"])
@pytest.mark.parametrize("part", [{"categories": ["no"]}, {"photographs": {2}}])
def test_nothing_names_what_was_left_out_or_where_the_files_are(format, part, world, out):
  world.add("den/a.jpg", ("serval", BOX))
  world.add("b.jpg", ("no", BOX))
  world.export(format, out, **part)
  for secret in (b"serval", b"den/", b"den-", bytes(out.parent)):
    assert secret not in everything(out)


@given(st.lists(st.tuples(st.sampled_from([*range(0xE1, 0xF0), 0xFE]), st.binary())), st.binary())
def test_any_segments_and_any_trailer_go(segments, trailer):
  bare = jpeg(scene(1))
  added = b"".join(segment(marker, b"\xff\xd9" + body) for marker, body in segments)
  assert stripping.stripped(bare[:20] + added + bare[20:] + trailer) == bare
