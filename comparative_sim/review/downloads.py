"""The request for an export, as one file with a name of its own."""

from __future__ import annotations

import datetime
import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from etils import epy
from starlette.background import BackgroundTask
from starlette.responses import FileResponse, Response

from comparative_sim import names
from comparative_sim.errors import InputError
from comparative_sim.review import requests
from comparative_sim.review.requests import Request

with epy.lazy_imports():  # The page opens before JAX has been imported.
  from comparative_sim import export as exports
  from comparative_sim.export import subsets
  from comparative_sim.label import labels
  from comparative_sim.reports import detections

_OF_LABEL = ("best", "labels", "season")  # Beside the formats of `Index.export`.


def export(request: Request) -> Response:
  format = requests.field(request.json(), "format", str)
  folder = Path(tempfile.mkdtemp(prefix="comparative-sim-"))
  try:
    file, sentences = (_labelled if format in _OF_LABEL else _exported)(request, folder / "export")
  except BaseException:
    shutil.rmtree(folder)
    raise
  words = re.findall(r"\w+", request.index.root.name[:60])
  stem = "-".join([*words, format, f"{datetime.datetime.now():%Y-%m-%d-%H%M%S}"])
  return FileResponse(
    file,
    headers={"Export-Summary": json.dumps({"name": stem + file.suffix, "sentences": sentences})},
    background=BackgroundTask(shutil.rmtree, folder),
  )


def _labelled(request: Request, out: Path) -> tuple[Path, list[str]]:
  given = request.json()
  format, where = given["format"], requests.where(given)
  done = request.index.label(out=out, where=where, interval=_interval(given), config=request.config)
  sentences = [f"It covers {names.counted(len(done.photographs), 'photograph')}."]
  if format != "labels":
    sentences += filter(None, [done.progress.accuracy.sentence])
  elif undecided := "; ".join(each.category for each in done.categories if each.advice):
    sentences += [f"The model needs more answers to decide about {undecided}, so it says unsure."]
  files = dict(zip(_OF_LABEL, (labels.BEST_FILE, labels.FILE, detections.FILE), strict=True))
  return out / files[format], [*sentences, *done.notes]


def _exported(request: Request, out: Path) -> tuple[Path, list[str]]:
  given = request.json()
  format = given["format"]
  done = request.index.export(
    format,
    out,
    where=requests.where(given),
    config=request.config,
    predicted=format == "megadetector",  # Timelapse is given every visit, as a detector would.
    keep_people=requests.field(given, "keepPeople", bool),
    keep_metadata=requests.field(given, "keepMetadata", bool),
    exact_coordinates=requests.field(given, "exactCoordinates", bool),
    interval=_interval(given),
  )
  if format == "marks":  # It is read back as it is.
    return done.path, ["It has every mark and answer. To read it back, drop it on this page."]
  about = _of_records(done) if format in ("records", "camtrapdp") else _of_boxes(done)
  return exports.archive(out, out.with_suffix(".zip")), [*about, *done.notes]


def _interval(given: object) -> float:
  try:
    return float(requests.field(given, "interval", str))
  except ValueError as error:
    raise InputError("The interval between detections is a number of minutes.") from error


def _of_records(done: exports.Exported) -> Iterator[str]:
  yield f"It has {names.counted(done.records, 'record')}."
  if done.predicted:
    yield f"Of those, {done.predicted:,} rest on the model's best guess alone."


def _of_boxes(done: exports.Exported) -> Iterator[str]:
  guessed = f" and {names.counted(done.predicted, 'prediction')}" if done.predicted else ""
  boxes = f"{done.boxes:,} confirmed {'box' if done.boxes == 1 else 'boxes'}"
  yield f"It has {boxes}{guessed}, on {names.counted(done.photographs, 'photograph')}."
  if unfinished := done.subsets.get(subsets.UNFINISHED):
    yield (
      f"In the folder {subsets.UNFINISHED}, and so not for training: "
      f"{names.counted(unfinished, 'photograph')} with a likely object that has no mark. To finish "
      "them, tick “Also search the photographs that already have a find” under Filter, judge the "
      "hits, and export again."
    )
  if done.subsets and not done.subsets.get(subsets.VAL):
    yield "They come from too few events to set any aside for validation."
  if done.people:
    yield f"Left out, since they show a person: {names.counted(done.people, 'photograph')}."
  if done.lost:
    lost = names.counted(len(done.lost), "mark")
    yield f"It lacks {lost} on photographs that have gone or changed."
