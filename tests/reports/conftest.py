"""A small made-up run, and a browser that fails a test on any error or request."""

import numpy as np
import pytest
from PIL import Image

from comparative_sim.annotations.similarity import CategoryLikes, Likeness
from comparative_sim.evaluation import evaluation
from comparative_sim.evaluation.evaluation import FINAL, GroundTruth, ScoreBlock, ScoreKey
from comparative_sim.photos.regions import Photo, Region, Skipped
from comparative_sim.reports.comparison import RunInfo

LONG = "Amur leopard cat (Prionailurus bengalensis euptilurus), juvenile, seen at night"
AWKWARD = ("<script>alert(1)</script>", "=1+1", "$5 or $\\oops{", '猫 "a" & <b>')
CATEGORIES = ("serval", *AWKWARD, "lynx", LONG, "absent")
EXAMPLES = (0, 1, 2, 3, 12, 0, 0, 0)
SIGNALS = {
  ScoreKey(FINAL, "comparative"): 1.2,
  ScoreKey(FINAL, "baseline1"): 0,
  ScoreKey(FINAL, "class_means"): 4,
  ScoreKey("box", "comparative"): 0,
  ScoreKey("texture", "comparative"): 1,
  ScoreKey("shape", "comparative"): 0.5,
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
  """Returns a function that gives an evaluation, its `RunInfo` and the scores behind them."""

  def make(rows=240, pictures=True):
    random = np.random.default_rng(0)
    names = random.choice([*CATEGORIES[:-1], "cat", "dog", "tree", "sky", "road"], rows)
    regions = [
      (photos[row % 12], Region(str(name), (*random.integers(0, 80, 2).tolist(), 30, 20)))
      for row, name in enumerate(names)
    ]
    likes = [("cat", "dog")[: 1 + index % 2] for index in range(len(CATEGORIES))]
    images = np.array([photo.id for photo, _ in regions], str)
    is_own = names[:, None] == np.array(CATEGORIES)
    scores = {s: gain * is_own + random.normal(size=is_own.shape) for s, gain in SIGNALS.items()}
    scores[ScoreKey(FINAL, "baseline2")] = scores[evaluation.MAIN]
    scores[ScoreKey("shape", "comparative")][:, :2] = np.nan
    truth = GroundTruth(CATEGORIES, np.array(EXAMPLES), tuple(likes), names, images)
    run = RunInfo(
      title="Cats </title> & dogs",
      synthetic=True,
      table=tuple(
        CategoryLikes(name, {"general": Likeness(like)}, ("different", "synonymous")[index % 2])
        for index, (name, like) in enumerate(zip(CATEGORIES, likes, strict=True))
      ),
      training_counts={"cat": 90, "dog": 40, **dict(zip(AWKWARD, EXAMPLES[1:], strict=False))},
      all_test_regions=rows,
      config_name="sift, with budget=64",
      config={"budget": 64, "test_regions_per_name": 3},
      features={"texture": "sift", "shape": "phog"},
      data_summary="12 photographs",
      skipped=[Skipped(f"{n}.xml", "no name") for n in range(300)]
      + [Skipped("maps", "small", 4296)],
      notes=["The defaults were used."],
      settings={"comparative": {"regularization": np.float32(0.25), "A": 2}},
      discount={"comparative": (0.2, 0.1)},
      fusion={"texture": 0.75, "shape": 0.25},
      regions=regions if pictures else None,
    )
    return evaluation.evaluate(truth, [ScoreBlock(slice(None), scores)]), run, scores

  return make
