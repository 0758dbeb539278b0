"""A `browser` fixture that runs each test in Chromium and in Firefox."""

import shutil

import pytest

# For a test of the page's logic alone, which has no layout, pointer, download or race in it.
in_one_browser = pytest.mark.parametrize("browser", ["chromium"], indirect=True)


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
  playwright = pytest.importorskip("playwright.sync_api")
  program = shutil.which(request.param) or shutil.which(f"{request.param}-esr")
  if not program:
    pytest.skip(f"{request.param} is not installed")
  playwright.expect.set_options(timeout=60_000)
  with playwright.sync_playwright() as driver:
    # This channel drives an ordinary Firefox, by WebDriver BiDi.
    channel = "moz-firefox" if request.param == "firefox" else None
    downloads = tmp_path_factory.mktemp("downloads")
    launch = getattr(driver, request.param).launch
    running = launch(executable_path=program, channel=channel, downloads_path=downloads)
    running.downloads = downloads
    yield running
    running.close()


def downloaded(page, click):
  """Returns the file that `click` downloads, under the name that the page gave it."""
  browser = page.context.browser
  for old in browser.downloads.iterdir():
    old.unlink()
  if browser.browser_type.name == "chromium":
    with page.expect_download() as event:
      click()
    return event.value.path().rename(browser.downloads / event.value.suggested_filename)
  click()
  for _ in range(1200):  # Playwright is not told of Firefox's downloads from a script.
    files = list(browser.downloads.iterdir())
    if len(files) == 1 and files[0].suffix != ".part" and files[0].stat().st_size:
      return files[0]
    page.wait_for_timeout(50)
  raise TimeoutError("Nothing was downloaded.")


def double_click(button):
  """Playwright's own double click reaches Firefox as two single ones."""
  button.evaluate("""(button) => {
    const clicks = [1, 2].map((detail) => new MouseEvent("click", { detail, bubbles: true }));
    for (const click of clicks) button.dispatchEvent(click);
  }""")
