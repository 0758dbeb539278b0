"""Video clips in an index."""

import datetime
import fractions
import os
import shutil
import tracemalloc

import numpy as np
import pytest

from comparative_sim.index import indexing, sampling
from comparative_sim.photos import images, videos
from tests import clips
from tests.index.helpers import Colours, Home, difference, draw, marks_file, picture

TENTH = fractions.Fraction(1, 10)
TIME = {"creation_time": "2024-03-10T21:00:02Z"}


@pytest.fixture
def home(tmp_path):
  draw(tmp_path / "photos/a.jpg", 0, time="2024:03:09 12:00:00")
  clips.write(tmp_path / "photos/b.AVI", clips.walk(30, range(20, 28), seed=1))
  clips.write(tmp_path / "photos/c.mp4", clips.walk(30, range(5), seed=2), tags=TIME)
  made = Home(tmp_path, Colours())
  made.update(preset="whole")
  made.encoder.seen = 0
  return made


def every(index, name=None):
  snapshot = index.snapshot()
  found = snapshot.photographs(range(len(snapshot)))
  return [each for each in found if name in (None, each.photo.id)]


def chosen(path):
  return [sample.number for sample in sampling.choose(videos.read(path))[0]]


@pytest.mark.parametrize(
  ("count", "present"), [(100, range(8)), (100, range(52, 62)), (410, range(330, 340))]
)
def test_a_brief_visit_is_found_with_an_empty_frame(tmp_path, count, present):
  found = chosen(clips.write(tmp_path / "a.avi", clips.walk(count, present)))
  assert len(found) == {100: 3, 410: 5}[count]
  assert 2 <= len(set(found) & set(present)) < len(found)


def test_two_visits_are_both_found(tmp_path):
  small = clips.scene((20, 20, 24, 18))
  pictures = [*clips.walk(40, range(20)), *[small] * 7, *[clips.scene()] * 20]
  found = chosen(clips.write(tmp_path / "a.avi", pictures))
  assert found[0] < 20 and any(40 <= number < 47 for number in found)


def test_an_animal_that_fills_the_view_is_chosen_and_a_dark_start_is_not(tmp_path):
  dark, close = clips.scene().point(lambda _: 0), picture(3)
  pictures = [*[dark] * 4, *[clips.scene()] * 40, *[close] * 4, *[clips.scene()] * 12]
  found = chosen(clips.write(tmp_path / "a.avi", pictures))
  assert found[0] >= 4 and any(44 <= number < 48 for number in found)


def test_a_clip_in_which_nothing_moves_is_covered_evenly(tmp_path):
  assert chosen(clips.write(tmp_path / "a.avi", [clips.scene()] * 12)) == [0, 5, 11]
  assert chosen(clips.write(tmp_path / "b.avi", [clips.scene()])) == [0]


def test_memory_does_not_grow_with_length(tmp_path, monkeypatch):
  def peak(count):
    path = clips.write(tmp_path / f"{count}.avi", [clips.scene(size=(32, 32))] * count, rate=3)
    tracemalloc.start()
    try:
      chosen(path)
      return tracemalloc.get_traced_memory()[1]
    finally:
      tracemalloc.stop()

  monkeypatch.setattr(sampling, "_STRETCH", 12)
  shorter, longer = map(peak, (48, 144))
  assert longer < 1.3 * shorter


def test_a_clip_is_one_event_of_frames_with_their_own_pixels(home):
  index = home.open()
  assert len({each.digest for each in every(index)}) == len(index) == 7
  assert len(set(index.snapshot().events)) == 3
  for name, time in (("b.AVI", None), ("c.mp4", datetime.datetime(2024, 3, 10, 21, 0, 2))):
    frames, expected = every(index, name), clips.decoded(home / "photos" / name)
    assert {(f.event, f.time, f.photo.frame_rate) for f in frames} == {(frames[0].event, time, 10)}
    for each in frames:
      assert index.photo(each.digest) == each.photo
      assert np.abs(images.load(each.photo) - expected[each.photo.frame].astype(int)).mean() < 2
  assert home.update().described == home.encoder.seen == 0


def test_a_still_and_the_clip_that_follows_it_are_one_event(home):
  draw(home / "photos/d.jpg", 1, time="2024:03:10 21:00:00", Make="Acme")
  (home / "photos/a.jpg").unlink()
  home.update()
  index = home.open()
  assert every(index, "d.jpg")[0].event == every(index, "c.mp4")[0].event


def test_the_pause_after_a_clip_starts_at_its_end(home):
  for seed, time in enumerate(["00:00", "01:40", "03:40"]):
    tags = {"creation_time": f"2024-04-01T05:{time}Z"}
    clips.write(home / f"photos/{seed}.mp4", clips.walk(5, seed=seed), rate=TENTH, tags=tags)
  draw(home / "photos/during.jpg", 4, time="2024:04:01 05:00:10")
  home.update()
  index = home.open()
  first, second, third = (every(index, f"{seed}.mp4")[0].event for seed in range(3))
  assert every(index, "during.jpg")[0].event == first == second != third
  assert index.snapshot().time_note() == "1 clip has no time, so it counts as an event."


def test_marks_and_answers_follow_a_renaming_without_sampling(home, monkeypatch):
  index, box = home.open(), (0, 50, 60, 40)
  first, second, _ = every(index, "c.mp4")
  mark = index.mark("fox", first.digest, box, "right")
  index.answer([second.digest], ["fox"])
  expected = images.decode(first.photo.path, clips.SIZE, frame=first.photo.frame).picture
  assert difference(index.thumbnail(mark.id), expected.crop((0, 50, 60, 90))) < 5

  (home / "photos/fox").mkdir()
  (home / "photos/c.mp4").rename(home / "photos/fox/best.mp4")
  monkeypatch.setattr(sampling, "choose", None)
  done = home.update()
  assert (done.photographs, done.described, done.removed, done.copies) == (7, 0, 1, 0)
  (mark,) = index.marks()
  assert (mark.image, mark.frame, mark.digest) == ("fox/best.mp4", first.photo.frame, first.digest)
  assert index.known().keys() == {first.number, second.number}


@pytest.mark.parametrize("is_indexed", [False, True])
def test_a_marked_frame_is_indexed_though_it_was_not_chosen(home, is_indexed):
  path = clips.write(home / "photos/d.avi", clips.walk(30, seed=7))
  if is_indexed:
    home.update()
  number = min(set(range(30)) - set(chosen(path)))
  index, digest = home.open(), videos.digest(path, number).hex()
  index.import_marks(marks_file(home / "marks.json", {"image": "d.avi", "digest": digest}))
  assert not home.update().skipped
  assert len(every(index, "d.avi")) == 4
  assert [(mark.path, mark.frame) for mark in index.marks()] == [(path, number)]


def test_marks_and_answers_reach_another_index_by_a_file(home):
  index = home.open()
  first, second, _ = every(index, "b.AVI")
  index.mark("fox", first.digest, (0, 50, 60, 40), "right")
  index.answer([second.digest], [])
  index.export_marks(home / "marks.json")
  (home / "photos/b.AVI").rename(home / "photos/renamed.avi")
  home.update(index="other.index", preset="whole")
  other = home.open("other.index")
  assert not other.import_marks(home / "marks.json")
  assert {each.digest: each.holds for each in other.known().values()} == {
    first.digest: {"fox"},
    second.digest: set(),
  }


def test_a_corrected_time_keeps_the_frames(home):
  before = every(home.open(), "b.AVI")
  clips.with_idit(home / "photos/b.AVI", "2024/03/11 05:00:00")
  assert home.update().described == 0
  after = every(home.open(), "b.AVI")
  assert [each.number for each in after] == [each.number for each in before]
  assert after[0].time == datetime.datetime(2024, 3, 11, 5)


def test_a_copy_counts_once_and_another_clip_takes_its_place(home):
  shutil.copy(home / "photos/b.AVI", home / "photos/copy.avi")
  done = home.update()
  assert (done.photographs, done.copies, done.described) == (7, 1, 0)
  assert done.table.read_text().count("copy.avi") == 1
  clips.write(home / "photos/copy.avi", clips.walk(2, seed=5))
  done = home.update()
  assert (done.photographs, done.copies, done.described) == (9, 0, 2)


def test_a_moved_folder_of_clips_is_recognised(home):
  (home / "photos").rename(home / "card")
  assert home.update("card").described == 0
  assert home.open().roots == [home / "card"]


def test_damaged_clips_give_what_they_can_and_are_named(home, caplog):
  content = clips.write(home / "whole.avi", clips.walk(60, seed=8)).read_bytes()
  (home / "photos/short.avi").write_bytes(content[: len(content) // 2])
  content = bytearray(clips.write(home / "whole.mp4", clips.walk(60, seed=9)).read_bytes())
  (home / "photos/broken.mp4").write_bytes(content[:3000])
  middle = content.index(b"moov") * 3 // 4
  content[middle : middle + 300] = bytes(range(100)) * 3
  (home / "photos/garbled.mp4").write_bytes(content)
  for _ in range(2):
    done = home.update()
    assert list(done.skipped) == ["broken.mp4"]
    assert list(done.damaged) == ["garbled.mp4", "short.avi"]
  assert done.photographs == 13 and not home.open().snapshot().unfinished
  indexing.warn_of_skipped(done)
  for text in (done.table.read_text(), caplog.text):
    assert all(name in text for name in ("broken.mp4", "garbled.mp4", "short.avi"))


@pytest.mark.parametrize(
  ("count", "time", "is_shown"),
  [
    (30, None, False),
    (30, "2024-03-09T09:59:59Z", False),  # UTC, two hours from the still's clock.
    (30, "2024-03-09T12:07:00Z", True),  # A trap that counts clips and stills apart.
    (50, None, True),
  ],
)
def test_a_live_photo_counts_once(home, count, time, is_shown):
  clips.write(
    home / "photos/a.MOV", clips.walk(count), tags={"creation_time": time} if time else {}
  )
  done = home.update()
  assert bool(every(home.open(), "a.MOV")) == bool(done.described) == is_shown
  assert ("Live Photo" in done.table.read_text()) != is_shown
  (home / "photos/a.jpg").unlink()
  home.update()
  assert len(every(home.open(), "a.MOV")) == 3 and not home.open().snapshot().unfinished


def test_a_files_date_is_used_only_when_asked_for(home):
  def times():
    return {each.photo.id: each.time for each in every(index)}

  index, date = home.open(), datetime.datetime(2024, 3, 12, 4, 30)
  for path in (home / "photos").iterdir():
    os.utime(path, (date.timestamp(),) * 2)
  home.update()
  recorded = times()
  assert recorded["b.AVI"] is None
  home.update(file_dates=True)
  assert times() == recorded | {"b.AVI": date}
  os.utime(home / "photos/b.AVI")  # As copying does.
  home.update()
  assert times() == recorded | {"b.AVI": date}
  home.update(file_dates=False)
  assert times() == recorded
