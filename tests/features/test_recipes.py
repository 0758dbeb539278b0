"""Networks are stored, restored and extended."""

import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from comparative_sim.configs import index as presets

from comparative_sim.errors import InputError
from comparative_sim.features import columns, format_1
from comparative_sim.features.networks import Networks, Unusable, described, parts_of_format_1

WHOLE = {"meaning.whole", "appearance.whole"}
BOXES = {"boxes", "detections.boxes", "patches.boxes"}
CROPS = {"crops", "meaning.crops", "appearance.crops", "motion"}


def stored(networks):
  """Returns the recipes as they come back from JSON, in another order."""
  return {
    name: {k: v if isinstance(v, np.ndarray) else json.loads(json.dumps(v)) for k, v in r.items()}
    for name, r in reversed(networks.recipes.items())
  }


def changed(before, after):
  old = {name: recipe["fingerprint"] for name, recipe in before.recipes.items()}
  return {name for name, recipe in after.recipes.items() if recipe["fingerprint"] != old.get(name)}


@pytest.fixture
def other(tiny_presets, tmp_path):
  """Returns a function that copies a family's folder, and changes its hash if asked."""

  def copy(family, differs=True):
    folder = shutil.copytree(tiny_presets[family], tmp_path / f"{family}-{differs}")
    with (folder / "config.json").open("a") as file:
      file.write(" " * differs)
    return folder

  return copy


@pytest.mark.parametrize("preset", presets.PRESETS)
def test_recipes_restore_the_same_networks(preset, photos):
  networks = Networks.create(preset, photos=photos)
  restored = Networks.restore(stored(networks))
  assert (restored.preset, restored.columns) == (preset, networks.columns)
  assert restored.part_types == networks.part_types
  for again in (restored, restored.extended(), restored.extended(preset)):
    np.testing.assert_equal(again.recipes, networks.recipes)


def test_restoring_and_known_texts_need_neither_jax_nor_weights(other):
  networks = Networks.create(detector=(folder := other("owlvit")))
  expected = networks.embed_texts(networks.columns[0], ["serval"])
  shutil.rmtree(folder)
  program = """
import pickle, sys
from comparative_sim.features.networks import Networks
networks = Networks.restore(pickle.load(sys.stdin.buffer))
networks.part_types, networks.least_size, networks.recipes
print(networks.embed_texts(networks.columns[0], ["serval"]).tolist())
assert "jax" not in sys.modules
"""
  output = subprocess.check_output(
    [sys.executable, "-c", program], input=pickle.dumps(stored(networks))
  )
  np.testing.assert_array_equal(json.loads(output), expected)


def test_each_column_that_reads_text_has_its_calibration():
  networks = Networks.restore(stored(Networks.create()))
  found = {column.name: networks.calibration(column) for column in networks.columns}
  expected = {"detections": (1, 0), "meaning": pytest.approx((10, -4))}
  assert found == expected | {"patches": None, "appearance": None}


def test_the_whole_preset_needs_no_detector(tiny_presets, monkeypatch, tmp_path):
  monkeypatch.setattr(presets, "MODELS", tiny_presets | {"owlvit": str(tmp_path / "absent")})
  networks = Networks.create("whole")
  assert (networks.recipes.keys(), networks.proposer) == (WHOLE, None)


@pytest.mark.parametrize(
  ("first", "second", "new", "preset"),
  [
    ("whole", "default", BOXES | CROPS, "default"),
    ("quick", "default", BOXES | CROPS, "default"),
    ("default", "whole", set(), "default"),
    ("windows", "whole", WHOLE, "windows"),
    ("windows", "quick", WHOLE | BOXES | CROPS, "quick"),
  ],
)
def test_another_preset_makes_only_what_differs(first, second, new, preset, photos):
  before = Networks.create(first, photos=photos)
  after = Networks.restore(stored(before)).extended(second)
  assert (changed(before, after), after.preset) == (new, preset)
  assert after.recipes.keys() - new <= before.recipes.keys()
  assert ("histograms.boxes" in after.recipes) == (preset == "windows")
  assert after.proposer is not None


@pytest.mark.parametrize(
  ("option", "family", "new"),
  [
    ("encoder", "dinov2", {"patches.boxes", "appearance.whole", "appearance.crops"}),
    ("encoder", "siglip", {"meaning.whole", "meaning.crops"}),
    ("detector", "owlvit", BOXES | CROPS),
  ],
)
def test_other_weights_are_refused_until_they_are_indexed(other, option, family, new):
  before, given = Networks.create("quick"), {option: other(family)}
  with pytest.raises(Unusable, match=f"other weights.*--{option}"):
    Networks.restore(stored(before), **given)
  after = before.extended(**given)
  assert changed(before, after) == new and not changed(after, after.extended("quick"))


def test_weights_may_move_but_not_change(other, pictures):
  before, moved = Networks.create("whole"), [other("dinov2", False), other("siglip", False)]
  after = Networks.restore(stored(before), encoder=moved)
  assert not changed(before, after)
  assert {recipe["model"] for recipe in after.recipes.values()} == set(map(str, moved))
  (moved[0] / "preprocessor_config.json").write_text('{"image_mean": 0}')
  with pytest.raises(Unusable, match="other weights"):
    after.describe_picture(pictures[0][0])


def test_mistakes_are_named(tiny_presets):
  with pytest.raises(InputError, match=r"no preset 'hole'.*'whole'"):
    Networks.create("hole")
  with pytest.raises(InputError, match="no such --detector"):
    Networks.create("whole", tiny_presets["owlvit"])
  with pytest.raises(InputError, match="no such --encoder"):
    Networks.create("windows", encoder=tiny_presets["dinov2"])
  with pytest.raises(InputError, match=r"type 'owlvit'.*'siglip' or 'dinov2'"):
    Networks.create(encoder=tiny_presets["owlvit"])
  with pytest.raises(InputError, match=r"kind 'later'.*Upgrade"):
    Networks.restore({"later.whole": {"kind": "later", "preset": "whole"}})


@pytest.mark.parametrize("preset", ["default", "quick"])
def test_a_first_format_index_keeps_its_boxes(preset):
  fresh = Networks.create(preset)
  sources = {"detector": fresh.recipes["boxes"], "encoder": fresh.recipes["patches.boxes"]}
  settings = {"preset": preset, "appearance_size": 16}
  for key in ("model", "revision"):
    settings[f"{key}s"] = {role: recipe[key] for role, recipe in sources.items()}
  arrays = {name: sources["detector"][name] for name in ("basis", "vocabulary")}
  old = Networks.of_format_1(settings, arrays)
  assert old.extended().recipes.keys() == BOXES and changed(old, fresh) == WHOLE | CROPS
  # Another machine's basis may differ in sign, and must stay.
  old = Networks.of_format_1(settings, {name: -array for name, array in arrays.items()})
  assert changed(old, old.extended(preset)) == WHOLE | CROPS


def test_first_format_rows_keep_their_logits():
  random = np.random.default_rng(0)
  names = dict.fromkeys(["detector", "encoder"], "")
  settings = {"preset": "quick", "models": names, "revisions": names, "appearance_size": 3}
  rows = np.zeros(5, format_1.row_type(settings, {"basis": np.eye(4), "vocabulary": np.eye(4)}))
  for name in rows.dtype.names:
    rows[name] = random.uniform(1, 9, rows[name].shape)
  parts, text = parts_of_format_1(rows), random.normal(size=4)
  logits = (rows["embedding"] @ text * rows["steps"][:, 0] + rows["shift"]) * rows["scale"]
  records = parts["detections.boxes"]
  found = columns.dequantised(records) @ text + records["bias"] + parts["boxes"]["objectness"]
  np.testing.assert_allclose(found, logits, rtol=1e-4)
  last = described(parts)[-1]
  np.testing.assert_array_equal(last["boxes"]["box"], rows["box"][-1])
  appearance = last["patches"]["values"] * last["patches"]["step"]
  np.testing.assert_allclose(appearance, rows["appearance"][-1] * rows["steps"][-1, 1])


def test_first_format_windows_are_today_s(photos):
  fresh = Networks.create("windows", photos=photos)
  given = {"preset": "windows"}, {"codebook": fresh.recipes["histograms.boxes"]["codebook"]}
  parts = parts_of_format_1(np.zeros(2, format_1.row_type(*given)))
  assert {name: part.dtype for name, part in parts.items()} == fresh.part_types
  assert not changed(Networks.of_format_1(*given), fresh)
