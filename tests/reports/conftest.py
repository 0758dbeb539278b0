"""A small made-up run, and a browser that fails a test on any error or request."""

import numpy as np
import pytest
from PIL import Image

from comparative_sim.data.regions import Photo, Region, Skipped
from comparative_sim.data.similarity.table import Category, Likeness
from comparative_sim.evaluation import evaluation
from comparative_sim.evaluation.evaluation import FINAL, GroundTruth, ScoreBlock, Scorer
from comparative_sim.reports.context import Context

AWKWARD = ("<script>alert(1)</script>", "=1+1", "$5 or $\\oops{", '猫 "a" & <b>')
CATEGORIES = ("serval", *AWKWARD, "lynx", "ocelot", "absent")
EXAMPLES = (0, 1, 2, 3, 12, 0, 0, 0)
SIGNALS = {
  Scorer(FINAL, "comparative"): 1.2,
  Scorer(FINAL, "baseline1"): 0,
  Scorer(FINAL, "class_means"): 4,
  Scorer("box", "comparative"): 0,
  Scorer("texture", "comparative"): 1,
  Scorer("shape", "comparative"): 0.5,
}


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
  """Twelve photographs of 160 x 120 pixels, red on the left and blue on the right."""
  folder = tmp_path_factory.mktemp("photos")
  picture = Image.new("RGB", (160, 120), "red")
  picture.paste("blue", (80, 0, 160, 120))
  for number in range(12):
    picture.save(folder / f"{number}.png")
  return [Photo(f"photo {number}", folder / f"{number}.png", 160, 120) for number in range(12)]


@pytest.fixture(scope="session")
def make_run(photos):
  """Returns a function that gives an evaluation, its context and the scores behind them."""

  def make(rows=240, pictures=True):
    random = np.random.default_rng(0)
    names = random.choice([*CATEGORIES[:-1], "cat", "dog", "tree", "sky", "road"], rows)
    regions = [
      (photos[row % 12], Region(str(name), (*random.integers(0, 80, 2).tolist(), 30, 20)))
      for row, name in enumerate(names)
    ]
    likes = [("cat", "dog")[: 1 + index % 2] for index in range(len(CATEGORIES))]
    images = np.array([photo.id for photo, _ in regions], str)
    truth = names[:, None] == np.array(CATEGORIES)
    scores = {s: gain * truth + random.normal(size=truth.shape) for s, gain in SIGNALS.items()}
    scores[Scorer(FINAL, "baseline2")] = scores[evaluation.MAIN]
    scores[Scorer("shape", "comparative")][:, :2] = np.nan
    study = GroundTruth(CATEGORIES, np.array(EXAMPLES), tuple(likes), names, images)
    context = Context(
      title="Cats </title> & dogs",
      synthetic=True,
      table=tuple(
        Category(name, {"general": Likeness(like)}, ("different", "synonymous")[index % 2])
        for index, (name, like) in enumerate(zip(CATEGORIES, likes, strict=True))
      ),
      training_counts={"cat": 90, "dog": 40, **dict(zip(CATEGORIES, EXAMPLES, strict=True))},
      data_summary="12 photographs",
      skipped=[Skipped(f"{n}.xml", "no name") for n in range(300)] + [Skipped("z.png", "torn")],
      notes=["The defaults were used."],
      settings={"comparative": {"lambda": np.float32(0.25), "A": 2}},
      fusion={"texture": 0.75, "shape": 0.25},
      test_regions=regions if pictures else None,
    )
    return evaluation.evaluate(study, [ScoreBlock(slice(None), scores)]), context, scores

  return make
