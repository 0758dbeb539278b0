"""Fixtures and settings that every test shares."""

import importlib.metadata
import os
import shutil
from pathlib import Path

import hypothesis
import pytest

pytest_plugins = ["tests.networks", "tests.search.indexes", "tests.annotations.reader"]

hypothesis.settings.register_profile(
  "seeded",
  derandomize=True,
  deadline=None,
  database=None,
  max_examples=30,
  suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")

# JAX reads these when it is first imported, and workers and subprocesses inherit them.
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(Path(__file__).parents[1] / ".jax_cache"))
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
# This takes over a third off compiling. XLA stops at a flag that it does not know.
if importlib.metadata.version("jaxlib").startswith("0.10."):
  os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")


def pytest_configure(config):
  if config.getoption("numprocesses", None):  # Idle threads would spin on other workers' cores.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
  """Keeps the tests out of the user's cache."""
  with pytest.MonkeyPatch.context() as patch:
    patch.setenv("COMPARATIVE_SIM_CACHE", str(tmp_path_factory.mktemp("cache")))
    yield


@pytest.fixture(scope="session")
def real_data():
  """The folder that holds `nyu`, `flowers` and `formats`."""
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
