"""The request for an export, as one file with a name of its own."""

import datetime
import json
import re
import shutil
import tempfile
from pathlib import Path

from starlette.background import BackgroundTask
from starlette.responses import FileResponse, Response

from comparative_sim.review import requests
from comparative_sim.review.requests import Request
from comparative_sim.search import exports


def export(request: Request) -> Response:
  given = request.json()
  format, where = requests.field(given, "format", str), requests.where(given)
  folder = Path(tempfile.mkdtemp(prefix="comparative-sim-"))
  try:
    done = request.index.export(format, folder / "export", where=where)
    # A marks file is given to `--examples` as it is.
    is_bare = format == "marks"
    file = done.path if is_bare else exports.archive(folder / "export", folder / "export.zip")
  except BaseException:
    shutil.rmtree(folder)
    raise
  words = re.findall(r"\w+", request.index.root.name[:60])
  stem = "-".join([*words, format, f"{datetime.datetime.now():%Y-%m-%d-%H%M%S}"])
  summary = {
    "name": stem + file.suffix,
    "boxes": done.boxes,
    "photographs": done.photographs,
    "lost": len(done.lost),
    "hasValidation": not done.subsets or bool(done.subsets.get("val")),
  }
  return FileResponse(
    file,
    headers={"Export-Summary": json.dumps(summary)},
    background=BackgroundTask(shutil.rmtree, folder),
  )
