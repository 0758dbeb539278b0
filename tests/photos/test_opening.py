"""A fault of the machine is worth another try, and a damaged file is not."""

import errno
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFile

from comparative_sim.errors import InputError
from comparative_sim.photos import images
from comparative_sim.photos.regions import Photo
from tests.annotations.documents import dng, picture
from tests.annotations.writers import save

SUFFIXES = ["jpg", "png", "tif", "webp", "heic"]


def failure(path):
  with pytest.raises(InputError) as caught:
    images.decode(path, (999, 999))
  return caught.value


@pytest.mark.filterwarnings("ignore:.*(EXIF data|Truncated File)")
@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("kept", [0, 0.02, 0.6])
def test_a_file_that_is_cut_short_is_undecodable(tmp_path, suffix, kept):
  content = picture(path := tmp_path / f"a.{suffix}").read_bytes()
  save(path, content[: int(kept * len(content))])
  with pytest.raises(images.Undecodable):
    images.load(Photo("a", path, 9, 9), whole=True)


def test_a_file_that_is_gone_may_come_back(tmp_path):
  assert type(failure(tmp_path / "a.jpg")) is InputError


@pytest.mark.parametrize("suffix", [*SUFFIXES, "dng"])
@pytest.mark.parametrize("start", [0, 0.5])
def test_a_failing_disk_is_no_damage(tmp_path, monkeypatch, suffix, start):
  path = tmp_path / f"a.{suffix}"
  save(path, dng(np.zeros((48, 64, 1), np.uint16))) if suffix == "dng" else picture(path)
  content = path.read_bytes()

  class Failing(io.BytesIO):
    def read(self, size=-1):
      found = super().read(size)
      if self.tell() > start * len(content):
        raise OSError(errno.EIO, "Input/output error")
      return found

  with monkeypatch.context() as patch:
    patch.setattr(Path, "open", lambda *_: Failing(content))
    error = failure(path)
  assert type(error) is InputError and "Input/output error" in str(error)


@pytest.mark.parametrize("error", [MemoryError(), OSError("out of memory when reading image file")])
def test_a_want_of_memory_is_no_damage(tmp_path, monkeypatch, error):
  def load(image):
    raise error

  path = picture(tmp_path / "a.jpg")
  monkeypatch.setattr(ImageFile.ImageFile, "load", load)
  found = failure(path)
  assert type(found) is InputError and "not enough memory" in str(found)


UNDER_A_LIMIT = """
import pathlib, resource, sys
from comparative_sim.photos import images
images.header(path := pathlib.Path(sys.argv[1]))
used = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**24, resource.getrlimit(resource.RLIMIT_AS)[1]))
images.decode(path, (99, 99))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It needs Linux's limit on memory.")
def test_libjpegs_want_of_memory_is_no_damage_although_it_says_so(tmp_path):
  Image.new("RGB", (4000, 3000)).save(path := tmp_path / "a.jpg", progressive=True)
  result = subprocess.run(
    [sys.executable, "-c", UNDER_A_LIMIT, path], capture_output=True, text=True
  )
  assert "InputError: There is not enough memory" in result.stderr.splitlines()[-1]
