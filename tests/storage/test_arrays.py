import asyncio
import json
import shutil
import signal
import subprocess
import sys

import jax.numpy as jnp
import numpy as np
import pytest

from comparative_sim.errors import InputError
from comparative_sim.storage import arrays

METADATA = {"categories": ["serval", "猫"], "kernel": {"width": 0.1, "name": None}}
ARRAYS = {
  "general/centers": np.random.default_rng(0).random((64, 50), np.float32),
  "general/machine/centers": np.arange(12.0).reshape(3, 4).T / 7,
  "large": np.array([2**40 + 1]),
  "not_finite": np.array([np.nan, -np.inf], np.float16),
  "thumbnails": np.arange(24, dtype=np.uint8).reshape(2, 4, 3),
  "flags": np.array([True, False]),
  "scalar": np.array(3.5),
  "_0/on_the_device": jnp.arange(3),
  "names": np.array([["a", ""], ["猫", "long name"]]),
  "no rows": np.zeros((0, 5), np.float32),
  "no names": np.array([], str),
}


def assert_intact(folder, expected=ARRAYS):
  metadata, restored, _ = arrays.read(folder)
  assert metadata == METADATA
  assert list(restored) == list(expected)
  for key, array in expected.items():
    assert type(restored[key]) is np.ndarray
    np.testing.assert_array_equal(restored[key], np.asarray(array), strict=True)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
  folder = tmp_path_factory.mktemp("original")
  arrays.write(folder, METADATA, ARRAYS)
  return folder


@pytest.fixture
def folder(original, tmp_path):
  return shutil.copytree(original, tmp_path / "copy")


def test_a_moved_checkpoint_gives_back_every_value_type_and_shape(tmp_path, monkeypatch):
  monkeypatch.chdir(tmp_path)
  arrays.write("my runs [1]/50% é #2?", METADATA, ARRAYS)
  (tmp_path / "my runs [1]").rename("moved")
  assert_intact("moved/50% é #2?")


def test_a_checkpoint_may_hold_no_numbers(tmp_path):
  arrays.write(tmp_path, METADATA, {"names": ARRAYS["names"]})
  assert_intact(tmp_path, {"names": ARRAYS["names"]})


def test_it_works_inside_an_event_loop_as_in_a_notebook(tmp_path):
  async def cell():
    arrays.write(tmp_path, METADATA, ARRAYS)
    assert_intact(tmp_path)

  asyncio.run(cell())


def flip_a_bit(file):
  data = bytearray(file.read_bytes())
  data[len(data) // 2] ^= 1
  file.write_bytes(data)


def cut_short(file):
  file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("damage", [flip_a_bit, cut_short, lambda file: file.unlink()])
def test_damage_to_any_file_is_refused_or_harmless(folder, damage):
  files = sorted(filter(lambda f: f.is_file(), folder.rglob("*")), key=lambda f: f.stat().st_size)
  refused = []
  for file in files:
    before = file.read_bytes()
    damage(file)
    try:
      assert_intact(folder)
    except InputError as error:
      assert "damaged" in str(error) and "\n" not in str(error)
      refused.append(file)
    file.write_bytes(before)
  assert {folder / "manifest.json", files[-1]} <= set(refused)


def test_sound_arrays_from_another_checkpoint_are_refused(folder, tmp_path):
  arrays.write(tmp_path / "other", METADATA, ARRAYS | {"large": np.array([5])})
  shutil.copy(folder / "manifest.json", tmp_path / "other")
  with pytest.raises(InputError, match="'large' does not match its hash"):
    arrays.read(tmp_path / "other")


@pytest.mark.parametrize(
  ("change", "message"),
  [
    ({"format_version": arrays.FORMAT_VERSION + 1, "arrays": None}, "newer.*Upgrade"),
    ({"format_version": "one"}, "damaged"),
    ({"format_version": float("inf")}, "damaged"),
    ({"metadata": {}}, "does not match its hash"),
  ],
)
def test_a_changed_manifest_is_refused(folder, change, message):
  manifest = folder / "manifest.json"
  manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
  with pytest.raises(InputError, match=message):
    arrays.read(folder)


def test_a_bad_place_is_named(folder):
  with pytest.raises(InputError, match=r"no checkpoint at .*absent"):
    arrays.read(folder / "absent")
  with pytest.raises(InputError, match="Cannot write the checkpoint"):
    arrays.write(folder / "manifest.json", METADATA, ARRAYS)


def write_in_another_process(folder, preamble):
  script = f"""
import os, resource, signal, sys
import numpy as np
from comparative_sim.storage import arrays
{preamble}
arrays.write(sys.argv[1], {{}}, {{k: np.random.default_rng(0).random(100_000) for k in "abcdefgh"}})
"""
  return subprocess.run([sys.executable, "-c", script, folder], capture_output=True, text=True)


def test_a_killed_write_is_refused_and_can_be_repeated(folder):
  kill = "sys.addaudithook(lambda e, _: e == 'os.rename' and os.kill(os.getpid(), signal.SIGKILL))"
  assert write_in_another_process(folder, kill).returncode == -signal.SIGKILL
  with pytest.raises(InputError, match="incomplete"):
    arrays.read(folder)
  arrays.write(folder, METADATA, ARRAYS)
  assert_intact(folder)


def test_running_out_of_room_is_one_input_error_and_no_other_output(tmp_path):
  limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))"
  quiet = "sys.excepthook = lambda kind, error, _: print(kind.__name__, error, file=sys.stderr)"
  (line,) = write_in_another_process(tmp_path, f"{limit}\n{quiet}").stderr.splitlines()
  assert line.startswith("InputError Cannot write the checkpoint")
