"""The request for an export, as one file with a name of its own."""

import datetime
import json
import re
import shutil
import tempfile
from pathlib import Path

from starlette.background import BackgroundTask
from starlette.responses import FileResponse, Response

from comparative_sim import export as exports
from comparative_sim.label import labels
from comparative_sim.review import requests
from comparative_sim.review.answers import Data
from comparative_sim.review.requests import Request

LABELS = "labels"  # Beside the formats of `Index.export`.


def export(request: Request) -> Response:
  format = requests.field(request.json(), "format", str)
  folder = Path(tempfile.mkdtemp(prefix="comparative-sim-"))
  try:
    file, summary = (_labels if format == LABELS else _annotations)(request, folder / "export")
  except BaseException:
    shutil.rmtree(folder)
    raise
  words = re.findall(r"\w+", request.index.root.name[:60])
  stem = "-".join([*words, format, f"{datetime.datetime.now():%Y-%m-%d-%H%M%S}"])
  return FileResponse(
    file,
    headers={"Export-Summary": json.dumps(summary | {"name": stem + file.suffix})},
    background=BackgroundTask(shutil.rmtree, folder),
  )


def _annotations(request: Request, out: Path) -> tuple[Path, Data]:
  given = request.json()
  format, where = given["format"], requests.where(given)
  done = request.index.export(format, out, where=where, config=request.config)
  # A marks file is given to `--examples` as it is.
  file = done.path if format == "marks" else exports.archive(out, out.with_suffix(".zip"))
  return file, {
    "boxes": done.boxes,
    "photographs": done.photographs,
    "lost": len(done.lost),
    "hasValidation": not done.subsets or bool(done.subsets.get("val")),
  }


def _labels(request: Request, out: Path) -> tuple[Path, Data]:
  done = request.index.label(out=out, where=requests.where(request.json()), config=request.config)
  undecided = [each.category for each in done.categories if each.advice]
  return out / labels.FILE, {"photographs": len(done.photographs), "undecided": undecided}
