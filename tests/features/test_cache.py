import logging
import subprocess
import sys

import numpy as np
import pytest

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


def test_keys_are_the_same_in_another_process():
  code = "from comparative_sim.features import cache; print(cache.key('a', [(1, 2.5)], None))"
  printed = subprocess.check_output([sys.executable, "-c", code], text=True)
  assert printed.strip() == cache.key("a", [(1, 2.5)], None)
