"""Fixtures and settings that every test shares."""

import os
import shutil
import sys
from pathlib import Path

import hypothesis
import pytest

pytest_plugins = ["tests.networks"]

hypothesis.settings.register_profile(
  "seeded",
  derandomize=True,
  deadline=None,
  database=None,
  max_examples=30,
  suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")


def pytest_configure(config):
  """Shares compiled programs between workers, subprocesses and runs of the suite."""
  folder = str(config.rootpath / ".jax_cache")
  folder = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", folder)
  os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
  if jax := sys.modules.get("jax"):  # It has read the variables already.
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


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


@pytest.fixture(scope="module")
def browser():
  """Chromium: the system's, or else Playwright's own."""
  playwright = pytest.importorskip("playwright.sync_api")
  with playwright.sync_playwright() as driver:
    program = shutil.which("chromium") or shutil.which(driver.chromium.executable_path)
    if not program:
      pytest.skip("Chromium is not installed")
    yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
  """Returns a function that opens a file with no network."""
  faults = []
  session = browser.new_context(offline=True)

  def open_file(path, width=1280):
    tab = session.new_page()
    tab.set_viewport_size({"width": width, "height": 800})
    tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    tab.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
    tab.goto(path.as_uri())
    assert tab.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    return tab

  yield open_file
  session.close()
  assert not faults
