"""The names of the files that the verbs write."""

import shlex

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
