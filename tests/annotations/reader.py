"""Fixtures for the readers' tests."""

import pytest

from comparative_sim.annotations import reading


@pytest.fixture
def read(tmp_path):
  """Reads the test's folder, or a path in it. Strict, unless the test says otherwise."""

  def read(data="", need_images=True, **flags):
    source = reading.DataSpec(tmp_path / data, **{"strict": True, **flags})
    return reading.read(source, need_images=need_images)

  return read
