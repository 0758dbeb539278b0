import logging
import os

import numpy as np
import pytest

from comparative_sim.errors import InputError
from comparative_sim.features import cache

ARRAY = np.arange(12, dtype=np.float32).reshape(3, 4)


def entries(folder):
  return [path for path in folder.rglob("*") if path.is_file()]


def test_an_entry_is_computed_once():
  cache.remember("abc", lambda: ARRAY)
  again = cache.remember("abc", lambda: pytest.fail("computed twice"))
  np.testing.assert_array_equal(again, ARRAY, strict=True)


@pytest.mark.parametrize(
  "damage",
  [
    lambda data: b"",
    lambda data: data[:-5],
    lambda data: data[:-1] + bytes([data[-1] ^ 1]),
    lambda data: data.replace(b"version 1", b"version 2"),
  ],
  ids=["empty", "cut short", "flipped bit", "other version"],
)
def test_a_damaged_entry_is_computed_again_and_mended(cache_folder, damage):
  cache.write("abc", ARRAY)
  (path,) = entries(cache_folder)
  path.write_bytes(damage(path.read_bytes()))
  np.testing.assert_array_equal(cache.remember("abc", lambda: ARRAY + 1), ARRAY + 1)
  np.testing.assert_array_equal(cache.read("abc"), ARRAY + 1)
  assert entries(cache_folder) == [path]


def test_a_cache_that_cannot_be_written_warns_once(cache_folder, caplog):
  cache_folder.write_text("a file in the folder's place")
  with caplog.at_level(logging.WARNING, "comparative_sim"):
    for key in ("abc", "def"):
      np.testing.assert_array_equal(cache.remember(key, lambda: ARRAY), ARRAY)
  assert caplog.text.count("COMPARATIVE_SIM_CACHE") == 1


def test_keys_tell_apart_what_prints_alike():
  long = np.zeros(5000)
  changed = np.where(np.arange(5000) == 2500, 1.0, 0)
  parts = [(long,), (changed,), (long.reshape(50, 100),), (long.astype(int),), (1, 23), (12, 3)]
  assert len({cache.key(*part) for part in parts}) == len(parts)


def test_keys_are_those_of_the_first_release():
  assert cache.key("a", [(1, 2.5)], None, ARRAY) == "50b5b4093a12eeba8a19c5680854e53503c33b6d"


def test_the_least_recently_used_entries_go_and_no_other_file(cache_folder, monkeypatch):
  monkeypatch.setenv("COMPARATIVE_SIM_CACHE_GB", "0.0001")
  keys, array = [cache.key(n) for n in range(30)], np.zeros(9000, np.uint8)
  theirs = [
    cache_folder / name for name in ("notes", "features/ab/notes", f"features/ab/{'c' * 38}")
  ]
  for path in theirs:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("mine")
    os.utime(path, (0, 0))
  for age, key in enumerate(keys, 1):
    cache.write(key, array)
    os.utime(cache._path(key), (age, age))  # The clock may be coarser than this loop.
    assert cache.read(keys[0]) is not None
    assert sum(path.stat().st_size for path in entries(cache_folder)) <= 100_000
  kept = [key for key in keys[1:] if cache.read(key) is not None]
  assert len(kept) >= 8 and kept == keys[-len(kept) :]
  assert all(path.read_text() == "mine" for path in theirs)


@pytest.mark.parametrize("value", ["ten", "-1", "nan"])
def test_a_senseless_limit_is_named(monkeypatch, value):
  monkeypatch.setenv("COMPARATIVE_SIM_CACHE_GB", value)
  with pytest.raises(InputError, match="COMPARATIVE_SIM_CACHE_GB must be a number"):
    cache.write("abc", ARRAY)
