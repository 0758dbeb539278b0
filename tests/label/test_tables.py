"""The rows that `label` writes for clips."""

import numpy as np

from comparative_sim.index.photographs import Photograph
from comparative_sim.label import labels
from comparative_sim.label.best import Best
from comparative_sim.photos.regions import Photo


def test_the_frames_of_a_clip_share_their_rows(tmp_path):
  files = ["a.avi"] * 3 + ["b.jpg"] + ["c.mp4"] * 2
  found = [
    Photograph(n, "", Photo(name, None, 9, 9), None, "", 1, (), "") for n, name in enumerate(files)
  ]
  chances = np.array([0, 0.9, 0.4, 0.3, 0, np.nan])
  decisions = np.array(["no", "yes", "unsure", "unsure", "no", "unsure"], object)
  fox = labels.Labelled("fox", chances, decisions, chances == 0, None, "")
  names = np.array(["empty", "fox", "cat", "fox", "cat", "fox", "empty", "empty"], object)
  chances = np.array([1, 0.8, 0.6, 0.9, 0.7, 0.6, 0.5, 1])
  best = Best(found, np.array([0, 1, 1, 2, 3, 3, 4, 5]), names, chances, chances == 1, [])
  labels.write(tmp_path, labels.Labels(found, [fox], [], best, None))

  def rows(name):
    return [line.removesuffix(",,,1") for line in (tmp_path / name).read_text().splitlines()[1:]]

  assert rows("labels.csv") == [
    "a.avi,fox,0.9000,yes,model",
    "b.jpg,fox,0.3000,unsure,model",
    "c.mp4,fox,,unsure,model",
  ]
  assert rows("best.csv") == [
    "a.avi,fox,0.9000,model",
    "a.avi,cat,0.6000,model",
    "b.jpg,cat,0.7000,model",
    "b.jpg,fox,0.6000,model",
    "c.mp4,empty,1,mark",
  ]
