"""Frames, times and faults of video clips."""

import datetime
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from comparative_sim.errors import InputError
from comparative_sim.photos import images, videos
from comparative_sim.photos.regions import Photo
from tests import clips

TIME = datetime.datetime(2024, 3, 10, 21, 4, 5)
KINDS = {
  "jpeg.AVI": {},
  "mpeg4.avi": {"codec": "mpeg4", "options": {"g": "7"}},
  "mpeg4-b.avi": {"codec": "mpeg4", "options": {"g": "7", "bf": "2"}},
  "h264.avi": {"codec": "libx264", "options": {"g": "9", "bf": "0"}},
  "h264.MP4": {},
  "open.mov": {"options": {"x264-params": "keyint=8:open-gop=1:b-adapt=0"}},
  "h265.mov": {"codec": "libx265", "options": {"x265-params": "keyint=8:log-level=none"}},
}


def nearest(picture, candidates):
  distances = [np.abs(np.asarray(picture, float) - np.asarray(each)).mean() for each in candidates]
  assert min(distances) < 3
  return int(np.argmin(distances))


@pytest.mark.parametrize("name", KINDS)
def test_frames_have_the_numbers_of_plain_decoding(tmp_path, name):
  path = clips.write(tmp_path / name, clips.walk(24), **KINDS[name])
  clip, expected = videos.read(path), clips.decoded(path)
  assert (clip.frame_count, clip.frame_rate, clip.size) == (24, 10, clips.SIZE)
  assert not clip.is_cut_short
  for number in range(24):
    photo = Photo(name, path, *clips.SIZE, frame=number)
    assert nearest(images.load(photo), expected) == number
  wanted = [1, 2, 7, 15, 23]
  found = {n: frame.to_ndarray(format="rgb24") for n, frame in videos.frames(clip, wanted)}
  assert list(found) == wanted
  assert all(np.array_equal(found[number], expected[number]) for number in wanted)


def test_the_pixel_format_may_change_after_the_first_frame(tmp_path):
  pictures = list(clips.walk(4))
  path = clips.write_jpegs(tmp_path / "bushnell.avi", pictures, ["4:2:2", *["4:2:0"] * 3])
  clip = videos.read(path)
  found = [videos.upright(clip, frame, clip.size) for _, frame in videos.frames(clip, range(4))]
  assert [nearest(picture, pictures) for picture in found] == [0, 1, 2, 3]


@pytest.mark.parametrize(
  ("matrix", "turn"),
  [
    ((0, 1, -1, 0), Image.Transpose.ROTATE_270),  # A phone that is held upright.
    ((0, -1, 1, 0), Image.Transpose.ROTATE_90),
    ((-1, 0, 0, -1), Image.Transpose.ROTATE_180),
    ((-1, 0, 0, 1), Image.Transpose.FLIP_LEFT_RIGHT),
  ],
)
def test_frames_are_upright(tmp_path, matrix, turn):
  stored = clips.scene((10, 10, 40, 20))
  path = clips.write(tmp_path / "a.mov", [stored] * 2, matrix=matrix)
  found = images.decode(path, clips.SIZE, frame=1)
  assert nearest(found.picture, [stored.transpose(turn)]) == 0
  assert found.size == images.header(path).upright_size == found.picture.size


@pytest.mark.parametrize(
  ("name", "tags", "expected"),
  [
    ("a.mp4", {"creation_time": "2024-03-10T21:04:05Z"}, TIME),
    ("a.mp4", {}, None),
    ("a.avi", {"date": "2024-03-10 21:04:05"}, TIME),
    ("a.avi", {"date": "2024-03-10"}, None),
    (  # A phone's stills have the local time.
      "a.mov",
      {
        "creation_time": "2024-03-10T19:04:05Z",
        "com.apple.quicktime.creationdate": "2024-03-10T21:04:05+0200",
      },
      TIME,
    ),
  ],
)
def test_time_in_tags(tmp_path, name, tags, expected):
  assert videos.read(clips.write(tmp_path / name, clips.walk(1), tags=tags)).time == expected


@pytest.mark.parametrize(
  "text",
  [
    "SUN MAR 10 21:04:05 2024\n",
    "2024/03/10 21:04:05",
    "2024:03:10 21:04:05",
    "2024/03/10/ 21:04:05",
    "2024-03-10 21:04:05\r\n",
  ],
)
def test_time_in_an_avis_header(tmp_path, text):
  path = clips.with_idit(clips.write(tmp_path / "a.avi", clips.walk(1)), text)
  assert videos.read(path).time == TIME


@pytest.mark.parametrize("name", ["jpeg.AVI", "mpeg4.avi", "h264.avi", "h264.MP4"])
def test_a_clip_that_is_cut_short_gives_its_start(tmp_path, name):
  path = clips.write(tmp_path / name, clips.walk(60), faststart=True, **KINDS[name])
  expected, content = clips.decoded(path), path.read_bytes()
  path.write_bytes(content[: len(content) * 4 // 5])
  clip = videos.read(path)
  assert clip.is_cut_short and 15 < clip.frame_count < 60
  assert nearest(videos.picture(clip, 12), expected) == 12
  with pytest.raises(images.Undecodable, match="has no frame 59"):
    videos.picture(clip, 59)


def test_what_is_no_clip_is_refused_by_name(tmp_path):
  whole = clips.write(tmp_path / "whole.mp4", clips.walk(5)).read_bytes()
  contents = {
    "empty.mp4": b"",
    "broken off.mp4": whole[: whole.index(b"moov") - 4],
    "text.avi": b"not a video" * 100,
    "list.mov": b"ffconcat version 1.0\nfile whole.mp4\n",
  }
  for name, content in contents.items():
    (tmp_path / name).write_bytes(content)
    with pytest.raises(images.Undecodable, match=name):
      videos.read(tmp_path / name)
  with pytest.raises(InputError, match="Cannot read") as caught:
    videos.read(tmp_path / "missing.mp4")
  assert not isinstance(caught.value, images.Undecodable)


@pytest.mark.parametrize("name", ["a.avi", "a.mov"])
def test_a_tag_may_hold_any_bytes(tmp_path, name):
  path = clips.write(tmp_path / name, clips.walk(1), tags={"comment": "Trail", "make": "Trail"})
  path.write_bytes(path.read_bytes().replace(b"Trail", b"Tr\xff\xe9l"))
  assert videos.read(path).frame_count == 1


def test_a_strange_colour_space_is_read(tmp_path):
  path = clips.write(
    tmp_path / "a.mp4", clips.walk(1), options={"x264-params": "colormatrix=YCgCo"}
  )
  assert videos.picture(videos.read(path), 0).size == clips.SIZE


@pytest.fixture(scope="module", params=["jpeg.AVI", "h264.MP4"])
def sound(request, tmp_path_factory):
  path = tmp_path_factory.mktemp("clip") / request.param
  return clips.write(path, clips.walk(4, size=(32, 32)), faststart=True), path.read_bytes()


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(changes=st.dictionaries(st.integers(0, 9999), st.integers(0, 255), min_size=1, max_size=20))
def test_any_damage_gives_pictures_or_names_the_file(sound, changes):
  path, content = sound[0], bytearray(sound[1])
  for place, value in changes.items():
    content[place % len(content)] = value
  path.write_bytes(content)
  try:
    clip = videos.read(path)
    for _, frame in videos.frames(clip, range(4)):
      assert videos.upright(clip, frame, clip.size).size == clip.size
  except InputError as error:
    assert path.name in str(error)


def test_a_clip_past_the_limit_is_refused_by_its_header(tmp_path, monkeypatch):
  tiny = [Image.new("RGB", (16, 16))]
  assert videos.read(clips.write(tmp_path / "a.avi", tiny * 900, rate=1)).seconds == 900
  monkeypatch.setattr(videos, "_packets", None)
  with pytest.raises(images.Undecodable, match="longer than 15 minutes"):
    videos.read(clips.write(tmp_path / "b.avi", tiny * 910, rate=1))


def test_the_preview_is_upright_and_moves(tmp_path):
  pictures = list(clips.walk(12))
  path = clips.write(tmp_path / "a.mov", pictures, rate=30, matrix=(0, 1, -1, 0))
  upright = [picture.transpose(Image.Transpose.ROTATE_270) for picture in pictures]
  shown = clips.decoded(io.BytesIO(videos.preview(path)))
  assert [nearest(each, upright) for each in shown] == [0, 2, 4, 6, 8, 10]
