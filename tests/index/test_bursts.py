"""Fixed cameras under the default preset, with tiny networks."""

import numpy as np
import pytest
from comparative_sim.configs import index as presets

from comparative_sim.evaluation.boxes import iou
from comparative_sim.features import looks, proposers
from comparative_sim.features.networks import Networks
from comparative_sim.index import bursts, pictures
from tests.index.helpers import Colours, Home, digest_of
from tests.trap_frames import PALE, SIZE, frame, save, walk

STILL = (200, 150, 50, 30)


@pytest.fixture
def trap(tiny_presets, tmp_path):
  return Home(tmp_path, Colours())


@pytest.fixture
def detected(monkeypatch):
  """The pictures that the detector has seen."""
  found, detect = [], proposers.Detector.detect
  monkeypatch.setattr(
    proposers.Detector, "detect", lambda self, given: found.extend(given) or detect(self, given)
  )
  return found


def records(home, index="my.index"):
  """Every photograph's parts, by its name."""
  snapshot = home.open(index).snapshot()
  assert not snapshot.unfinished and not snapshot.damaged
  found = snapshot.photographs(range(len(snapshot)))
  return dict(sorted((each.photo.id, snapshot.records_of(each.number)) for each in found))


def as_bytes(found, without=()):
  return {n: {k: v.tobytes() for k, v in p.items() if k not in without} for n, p in found.items()}


def test_a_season_needs_no_detector_and_few_passes(trap, detected, monkeypatch):
  frames, truth = walk()
  save(trap / "photos", frames, day=1)
  save(trap / "photos", [frame(STILL, light=0.9) for _ in range(3)], day=2)
  for day in (3, 4):
    save(trap / "photos", [frame() for _ in range(3)], day)
  decoded, decode = [], pictures.Source.decode_anew
  monkeypatch.setattr(
    pictures.Source, "decode_anew", lambda *given: decoded.append(0) or decode(*given)
  )
  assert trap.update().described == 14
  assert (detected, trap.encoder.seen, len(decoded)) == ([], 3 + 2 + 1, 14 + 4)
  found = list(records(trap).values())
  for parts, box in zip(found, [*truth, *[STILL] * 3], strict=False):
    assert iou(parts["crops"]["box"], np.array(box)).item() > 0.5
    assert parts["motion"]["weight"] > 0 and parts["motion"]["presence"] > 0
  assert all(len(p["crops"]) == 0 and p["motion"]["presence"] < -2 for p in found[8:])
  assert not any(len(parts["boxes"]) for parts in found)
  assert (trap.open().snapshot().motion["weight"] > 0).sum() == 8
  assert (trap.update().described, len(decoded)) == (0, 18)


def test_a_crops_vector_is_of_its_animal(trap):
  (brown, _), (pale, _) = walk(3), walk(5, PALE)
  save(trap / "photos", brown + pale[3:], day=1)
  trap.update()
  (column,) = (each for each in trap.open().networks.columns if not each.of_boxes)
  colours = [
    p[column.part("crops")]["values"].reshape(6, 3).mean(0) for p in records(trap).values()
  ]
  assert [red > 1.5 * blue for red, _, blue in colours] == [True] * 3 + [False] * 2


def test_a_burst_in_two_runs_ends_as_in_one(trap):
  frames, _ = walk()
  save(trap / "photos", frames[:2], day=1)
  trap.update()
  assert all(len(parts["boxes"]) for parts in records(trap).values())
  save(trap / "photos", frames[2:], day=1, first=2)
  trap.update(), trap.update(index="once.index")
  assert as_bytes(records(trap)) == as_bytes(records(trap, "once.index"))
  assert not any(len(parts["boxes"]) for parts in records(trap).values())


def test_single_frames_with_no_time_are_compared_with_each_other(trap, detected, monkeypatch):
  monkeypatch.setattr(bursts, "_ROUND", 4)
  frames, truth = walk()
  save(trap / "photos", [*frames, *(frame() for _ in range(5)), frame(STILL, shift=30)])
  trap.update()
  *fixed, moved = records(trap).values()
  assert all(
    iou(p["crops"]["box"], np.array(b)).item() > 0.5 for p, b in zip(fixed, truth, strict=False)
  )
  assert [len(parts["crops"]) for parts in fixed[5:]] == [0] * 5
  assert len(detected) == 1 and np.isnan(moved["motion"]["weight"])
  middles = moved["boxes"]["box"][:, 1] + moved["boxes"]["box"][:, 3] / 2
  assert len(middles) and (abs(middles / SIZE[1] - 0.5) < 0.43).all()


def test_the_detector_looks_once_at_a_still_burst_that_has_no_other(trap, detected):
  save(trap / "photos", [frame(STILL) for _ in range(4)], day=1)
  trap.update()
  first, *rest = as_bytes(records(trap)).values()
  assert len(detected) == 1 and first["crops"] and rest == [first] * 3


def test_hand_held_pictures_get_just_what_the_detector_alone_gives(trap):
  save(trap / "photos", [frame(STILL, shift=9 * n, strip=None) for n in range(4)], day=1)
  save(trap / "photos", [frame(STILL, place=1, strip=None) for _ in range(3)], day=2)
  trap.update(), trap.update(index="boxes.index", preset="boxes")
  assert as_bytes(records(trap), ["motion"]) == as_bytes(records(trap, "boxes.index"))
  assert trap.open().networks.columns == trap.open("boxes.index").networks.columns


def test_every_box_can_be_had_and_given_up_with_the_marks_untouched(trap):
  save(trap / "photos", walk(4)[0], day=1)
  trap.update(), trap.update(index="boxes.index", preset="boxes")
  index, moving = trap.open(), as_bytes(records(trap))
  mark = index.mark("fox", digest_of(index, "01_01.jpg"), (5, 5, 60, 40), "right")
  trap.update(preset="boxes"), trap.update()
  assert as_bytes(records(trap)) == as_bytes(records(trap, "boxes.index"))
  trap.update(preset="default")
  assert (as_bytes(records(trap)), index.marks()) == (moving, [mark])


def test_an_index_from_before_motion_is_brought_up_to_date(trap, monkeypatch):
  save(trap / "photos", walk(4)[0], day=1)
  before = presets.get_config()
  before.motion = None
  trap.update(preset=before)
  index = trap.open()
  assert np.isnan(index.snapshot().motion["weight"]).all() and not index.snapshot().notes()
  box = tuple(records(trap)["01_00.jpg"]["boxes"]["box"][0].tolist())
  mark = index.mark("fox", digest_of(index, "01_00.jpg"), box, "right")
  recipes = index.networks.recipes
  assert trap.update().described == 4
  assert (index.snapshot().motion["weight"] > 0).all() and index.marks() == [mark]
  assert index.described([mark])[0]
  assert Networks.restore(recipes).columns == index.networks.columns


def test_a_best_frame_that_changes_meanwhile_leaves_the_others_searchable(trap, monkeypatch):
  save(trap / "photos", [frame(STILL), *(frame((60 * n, 40, 16, 12)) for n in (1, 2))], day=1)
  shares = looks.shares
  monkeypatch.setattr(
    looks, "shares", lambda seen: save(trap / "photos", [frame()], day=1) or shares(seen)
  )
  assert list(trap.update().skipped) == ["01_00.jpg"]
  assert trap.open().snapshot().parts["boxes"].counts.astype(bool).tolist() == [False, True, True]
  monkeypatch.undo()
  assert not trap.update().skipped and len(records(trap)) == 3


def test_lost_vectors_are_made_again(trap):
  save(trap / "photos", walk()[0], day=1)
  trap.update()
  before = as_bytes(records(trap))
  for name in ("motion.*", "*.whole.*", "crops.*"):
    (path,) = (trap / "my.index/vectors").glob(name)
    path.write_bytes(b"")
    assert trap.update().repaired == 5 and as_bytes(records(trap)) == before
