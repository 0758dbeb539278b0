"""The names of the files that the verbs write."""

import shlex
from pathlib import Path

CONFIG = "config.json"
REPORT = "report.html"
SCORES = "scores.npz"
MARKS = "marks.json"
MATCHES = "matches.csv"
DRAFT = "suggested.csv"
DEMO = "demo"
EVALUATIONS = "evaluations"

RESULTS = ("metrics.json", "categories.csv", REPORT, "figures", SCORES)
SWEEP = ("sweep.csv", "sweep.svg", "sweep.pdf")
# All that belongs to one model, and goes with it. A draft may have been edited, so it stays.
OF_A_RUN = ("checkpoint", CONFIG, "data.json", *RESULTS, *SWEEP, MARKS, MATCHES, EVALUATIONS)

RANKING = "ranking.csv"
COCO_HITS = "hits.json"
PHOTOS = "photos.csv"
GALLERY = "gallery.html"
MEASURES = "truth.json"


def command(verb: str, **flags: object) -> str:
  """Returns a command line that can be pasted into a shell."""
  words = (f"--{flag}={shlex.quote(str(value))}" for flag, value in flags.items())
  return " ".join(["comparative-sim", verb, *words])


def command_for_sending(verb: str, **flags: object) -> str:
  """As `command`. A path that leads out of the working folder is cut down to its last name."""

  def cut(value: object) -> object:
    leads_out = isinstance(value, Path) and (value.is_absolute() or ".." in value.parts)
    return Path(str(value)).name if leads_out else value

  return command(verb, **{flag: cut(value) for flag, value in flags.items()})
