"""What cameras and photo managers record is read, and never hides sound pixels."""

import datetime
import io
import shutil
import struct
import subprocess
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from comparative_sim.photos import images
from comparative_sim.photos.regions import Photo
from tests.annotations.documents import CAT, boxes, dng, encoded, picture, voc, xmp
from tests.annotations.writers import save

pytestmark = pytest.mark.filterwarnings("ignore:.*(EXIF data|Truncated File|Metadata Warn)")

Tag = ExifTags.Base
SCENE = np.zeros((30, 40, 3), np.uint8)
SCENE[3:9, 2:12] = 255  # The cat.
DAWN = datetime.datetime(2021, 3, 14, 5, 6, 7)


def decode(path):
  return images.decode(path, (99, 99))


def exif(inner=(), **outer):
  tags = Image.Exif()
  tags.update({Tag[name]: value for name, value in outer.items()})
  tags[ExifTags.IFD.Exif] = {Tag[name]: value for name, value in dict(inner).items()}
  return tags.tobytes()


def recorded(tmp_path, inner=(), format="JPEG", **outer):
  return decode(save(tmp_path / "a.jpg", encoded(SCENE, format, exif=exif(inner, **outer))))


def viewed(pixels, orientation):
  """Returns what Pillow shows of pixels that have an orientation."""
  with Image.open(io.BytesIO(encoded(pixels, exif=exif(Orientation=orientation)))) as image:
    return np.asarray(ImageOps.exif_transpose(image))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_each_kind_of_file_gives_its_time_and_camera(tmp_path, format):
  inner = {"DateTimeOriginal": "2021:03:14 05:06:07", "BodySerialNumber": "B17"}
  found = recorded(tmp_path, inner, format, Make="Browning", Model="BTC-8E")
  assert (found.time, found.camera) == (DAWN, "Browning BTC-8E B17")


@pytest.mark.parametrize(
  ("stated", "time"),
  [
    ("2021-03-14T05:06:07+02:00", DAWN),
    ("2021:3:14 5:06:07\0junk", DAWN),
    ("2021:03:14 05:06:07.250Z", DAWN),
    ("2021:03:14 05: 6: 7", DAWN),
    ("2021/03/14 05:06:07 AM", DAWN),
    ("20210314_050607", DAWN),
    ("Sun Mar 14 05:06:07 2021", DAWN),
    ("14.03.2021 05:06:07", DAWN),
    ("03/14/2021 05:06:07", DAWN),
    ("03/04/2021 05:06:07", None),
    ("2021:03:14 05:06", DAWN.replace(second=0)),
    ("2021:03:14 05:06:07 PM", DAWN.replace(hour=17)),
    ("2021:03:14 05:06:07p.m.", DAWN.replace(hour=17)),
    ("2021:03:14 \u4e0b\u534805:06:07".encode(), DAWN.replace(hour=17)),
    ("2021:03:14 12:06:07 AM", DAWN.replace(hour=0)),
    ("2021:03:14 24:06:07", DAWN.replace(hour=0)),
    ("2035:03:14 05:06:07", DAWN.replace(year=2035)),
    ("2002:12:08 12:00:00", None),
    ("2021:03:14", None),
    ("0000:00:00 00:00:00", None),
    ("    :  :     :  :  ", None),
    ("1601:01:01 00:00:00", None),
    ("1970:01:01 00:00:00", None),
    ("2021:02:30 05:06:07", None),
    ("2255:03:14 05:06:07", None),
  ],
)
def test_times_as_cameras_and_phones_write_them(tmp_path, stated, time):
  assert recorded(tmp_path, {"DateTimeOriginal": stated}).time == time


def test_the_time_of_an_edit_is_not_that_of_the_shot(tmp_path):
  tags = {"DateTime": "2021:03:14 05:06:07"}
  assert recorded(tmp_path, **tags).time is None
  assert recorded(tmp_path, **tags, Make="Acme", Software="GIMP 2.10").time is None
  assert recorded(tmp_path, **tags, Make="Acme", Software="V1.2").time == DAWN


@pytest.mark.parametrize(
  ("stated", "time"),
  [
    ({"exif:DateTimeOriginal": "2021-03-14T05:06:07.00+02:00"}, DAWN),
    ({"photoshop:DateCreated": "2021-03-14T05:06:07"}, DAWN),
    ({"photoshop:DateCreated": "2021-03-14"}, DAWN.replace(year=2017)),
    ({"exif:DateTimeDigitized": "2021-03-14T05:06:07"}, DAWN.replace(year=2017)),
  ],
)
def test_a_sidecars_time_replaces_the_cameras(tmp_path, stated, time):
  save(tmp_path / "a.jpg.xmp", packet := times_xmp(stated))
  assert recorded(tmp_path, {"DateTimeOriginal": "2017:03:14 05:06:07"}).time == time
  inside = decode(save(tmp_path / "b.jpg", encoded(SCENE, "JPEG", xmp=packet.encode())))
  assert inside.time == (DAWN if time == DAWN else None)


def times_xmp(stated):
  return (
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
    'xmlns:exif="http://ns.adobe.com/exif/1.0/" '
    'xmlns:photoshop="http://ns.adobe.com/photoshop/1.0/">'
    + "".join(f"<{name}>{value}</{name}>" for name, value in stated.items())
    + "</rdf:Description></rdf:RDF>"
  )


@pytest.mark.parametrize(
  ("make", "model", "serial", "camera"),
  [
    ("NIKON CORPORATION", "NIKON D750", "602", "NIKON D750 602"),
    ("BUSHNELL  \0old", " 119876 ", "0000", "BUSHNELL 119876"),
    ("", "", "", ""),
  ],
)
def test_a_camera_is_named_once_and_without_padding(tmp_path, make, model, serial, camera):
  assert recorded(tmp_path, {"BodySerialNumber": serial}, Make=make, Model=model).camera == camera


def maker_note(start, time_at, time, serial_at, serial):
  return ((start.ljust(time_at, b"\0") + time).ljust(serial_at, b"\0") + serial).ljust(200, b"\0")


SERIAL = "H600HG02173456"
WIDE, NARROW = SERIAL.encode("utf-16-le"), SERIAL.encode()
MONTH_FIRST, DAY_FIRST = (7, 6, 5, 3, 14, 2021), (7, 6, 5, 14, 3, 2021)
MAKER_NOTES = {
  "HyperFire": (b"\x01\xf1\x03\0", 22, struct.pack("<6H", *MONTH_FIRST), 42, WIDE),
  "swapped time": (b"\x01\xf1\x03\0", 22, struct.pack(">6H", *MONTH_FIRST), 42, WIDE),
  "UltraFire": (b"RECONYXUF", 0x3B, struct.pack("<5BH", *DAY_FIRST), 0x4B, NARROW),
  "HyperFire 2": (b"RECONYXH2", 0x3E, struct.pack("<6H", *DAY_FIRST), 0x7E, WIDE),
  "MicroFire": (b"RECONYXMF", 0x4E, struct.pack("<6H", *MONTH_FIRST), 0x8C, WIDE),
  "HyperFire 4K": (b"RECONYXHF4K", 0x2F, struct.pack("<5BH", *DAY_FIRST), 0x84, NARROW),
  "big-endian": (b"\xf1\x01\0\x03", 22, struct.pack(">6H", *MONTH_FIRST), 42, b"\0" + WIDE),
}


@pytest.mark.parametrize("model", MAKER_NOTES)
def test_a_reconyx_maker_note_gives_what_blank_tags_do_not(tmp_path, model):
  note = {"MakerNote": maker_note(*MAKER_NOTES[model])}
  found = recorded(tmp_path, note | {"DateTimeOriginal": "    :  :     :  :  "})
  assert (found.time, found.camera) == (DAWN, f"RECONYX {SERIAL}")
  inner = note | {"DateTimeOriginal": "2022:03:14 05:06:07", "BodySerialNumber": " "}
  found = recorded(tmp_path, inner, Make="RECONYX", Model=model)
  assert (found.time.year, found.camera) == (2022, f"RECONYX {model} {SERIAL}")


@pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")
def test_exiftool_reads_the_older_maker_notes_alike(tmp_path):
  paths = [
    save(tmp_path / f"{n}.jpg", encoded(SCENE, "JPEG", exif=exif({"MakerNote": maker_note(*note)})))
    for n, note in enumerate(list(MAKER_NOTES.values())[:4])
  ]
  command = ["exiftool", "-T", "-DateTimeOriginal", "-SerialNumber", *paths]
  lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
  assert lines == [f"{DAWN:%Y:%m:%d %H:%M:%S}\t{SERIAL}"] * 4


def test_another_makers_note_is_not_taken_for_reconyxs(tmp_path):
  found = recorded(tmp_path, {"MakerNote": maker_note(*MAKER_NOTES["HyperFire"])}, Make="Acme")
  assert (found.time, found.camera) == (None, "Acme")


@pytest.mark.parametrize("padding", [0, 9000])
def test_a_jpeg_that_is_cut_short_gives_what_is_there(tmp_path, padding):
  noise = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)
  content = encoded(noise, "JPEG")
  whole = decode(save(tmp_path / "a.jpg", content))
  part = decode(save(tmp_path / "b.jpg", content[: len(content) * 2 // 3] + bytes(padding)))
  assert (whole.is_cut_short, part.is_cut_short) == (False, True)
  np.testing.assert_array_equal(np.asarray(part.picture)[:40], np.asarray(whole.picture)[:40])
  with pytest.raises(images.Undecodable, match="before its pixels"):
    decode(save(tmp_path / "c.jpg", content[: content.index(b"\xff\xda") + 14]))


def test_a_maker_note_that_is_cut_short_costs_nothing_else(tmp_path):
  inner = {"MakerNote": b"\x01\xf1\x03\0\0\0", "DateTimeOriginal": "2021:03:14 05:06:07"}
  assert recorded(tmp_path, inner).time == DAWN


def jpeg_with(marker, body):
  clean = encoded(SCENE, "JPEG")
  return clean, clean[:2] + struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body + clean[2:]


def png_with(kind, body, at, checksum=None):
  clean = encoded(SCENE)
  checksum = zlib.crc32(kind + body) if checksum is None else checksum
  chunk = struct.pack(">I", len(body)) + kind + body + struct.pack(">I", checksum)
  return clean, clean[:at] + chunk + clean[at:]


BROKEN = {
  "EXIF that is no TIFF": jpeg_with(0xE1, b"Exif\0\0nonsense"),
  "EXIF that is cut short": jpeg_with(0xE1, exif(Make="Browning")[:20]),
  "a short JFIF header": jpeg_with(0xE0, b"JFIF\0"),
  "a short colour profile": jpeg_with(0xE2, b"ICC_PROFILE\0"),
  "a wrong checksum": png_with(b"tEXt", b"Title\0owl", 33, checksum=0),
  "a short resolution": png_with(b"pHYs", b"\0", 33),
  "a huge comment": png_with(b"zTXt", b"Note\0\0" + zlib.compress(bytes(2**21)), 33),
  "a short resolution after the pixels": png_with(b"pHYs", b"\0", -12),
  "a PNG's EXIF that is no TIFF": png_with(b"eXIf", b"nonsense", 33),
}


@pytest.mark.parametrize("kind", BROKEN)
def test_sound_pixels_are_read_beside_broken_metadata(tmp_path, kind):
  clean, broken = BROKEN[kind]
  path = save(tmp_path / "a.jpg", broken)
  np.testing.assert_array_equal(decode(path).picture, Image.open(io.BytesIO(clean)))
  assert images.header(path, decode=True).upright_size == (40, 30)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("own", [1, 5, 6])
def test_a_sidecars_orientation_replaces_the_files_own(tmp_path, suffix, own):
  path = picture(tmp_path / f"a.{suffix}", SCENE, orientation=own)
  digests = set()
  for stated in range(1, 9):
    save(tmp_path / f"a.{suffix}.xmp", xmp(stated))
    found, expected = decode(path), viewed(SCENE, stated)
    np.testing.assert_array_equal(found.picture, expected)
    assert found.size == images.header(path).upright_size == expected.shape[1::-1]
    assert found.orientation == stated
    assert images.is_plain(path) == (suffix == "png" and own == stated == 1)
    digests.add(images.digest(Photo("a", path, *found.size)))
  assert len(digests) == 8


AS_ATTRIBUTE = xmp("").replace(">\n<tiff:Orientation></tiff:Orientation>", ' tiff:Orientation="6">')


@pytest.mark.parametrize(
  ("beside", "orientation"),
  [
    ({"a.xmp": AS_ATTRIBUTE}, 6),
    ({"a.XMP": xmp(6).encode("utf-16")}, 6),
    ({"a.xmp": xmp(6), "a.jpg.xmp": xmp(8)}, 8),
    ({"a.xmp": xmp(6), "a.NEF": ""}, 3),
    ({"a.xmp": xmp(9)}, 3),
    ({"a.xmp": ""}, 3),
    ({"a.xmp": "no XML"}, 3),
    ({"a.xmp/b.txt": ""}, 3),
  ],
)
def test_only_a_sound_sidecar_of_its_own_turns_a_picture(tmp_path, beside, orientation):
  for name, content in beside.items():
    save(tmp_path / name, content)
  assert decode(picture(tmp_path / "a.jpg", orientation=3)).orientation == orientation


def test_a_sidecar_turns_a_raw_file(tmp_path):
  path = save(tmp_path / "a.dng", dng(np.zeros((48, 64, 1), np.uint16), orientation=6))
  assert decode(path).size == (48, 64)
  save(tmp_path / "a.xmp", xmp(1))
  assert decode(path).size == (64, 48)


@pytest.mark.parametrize("stated", [1, 3, 6, 8])
@pytest.mark.parametrize(("own", "quarter_turns"), [(1, 0), (3, 2), (6, 1)])
@pytest.mark.parametrize("format", ["voc", "yolo"])
def test_boxes_stay_on_their_objects_though_no_tool_saw_the_sidecar(
  tmp_path, read, format, own, quarter_turns, stated
):
  picture(tmp_path / "a.png", np.rot90(SCENE, quarter_turns), orientation=own)
  save(tmp_path / "a.xmp", xmp(stated))
  if format == "voc":
    save(tmp_path / "a.xml", voc(image="a.png"))
  else:
    save(tmp_path / "a.txt", "0 0.175 0.2 0.25 0.2")
    save(tmp_path / "classes.txt", "cat")
  data = read()
  assert boxes(data) == [CAT]
  np.testing.assert_array_equal(images.load(data.photos[0]), SCENE)


def test_a_photograph_without_shapes_follows_its_sidecar(tmp_path, read):
  picture(tmp_path / "a.png", np.rot90(SCENE))
  save(tmp_path / "a.xmp", xmp(6))
  np.testing.assert_array_equal(images.load(read().photos[0]), SCENE)
