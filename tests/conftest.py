"""Fixtures and settings that every test shares."""

import os
from pathlib import Path

import hypothesis
import pytest

hypothesis.settings.register_profile(
  "seeded",
  derandomize=True,
  deadline=None,
  database=None,
  max_examples=30,
  suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
  """Keeps the tests out of the user's cache."""
  with pytest.MonkeyPatch.context() as patch:
    patch.setenv("COMPARATIVE_SIM_CACHE", str(tmp_path_factory.mktemp("cache")))
    yield


@pytest.fixture(scope="session")
def real_data():
  """The folder that holds `nyu` and `formats`."""
  folder = os.environ.get("COMPARATIVE_SIM_DATA")
  if not folder:
    pytest.skip("COMPARATIVE_SIM_DATA is not set")
  return Path(folder).resolve()
