"""Every setting, with its default. The other configs change a few of them.

As it stands this is what `comparative_sim.fit` does: the comparative method alone, untuned.
"""

from typing import Any

from comparative_sim.configs import label, search
from ml_collections import ConfigDict, config_dict


def aspect(
  descriptor: str,
  *,
  kernel: Any = "",
  rows: str = "",
  role: str = "fused",
  weight: float = 1.0,
  settings: dict[str, Any] | None = None,
) -> ConfigDict:
  """Declares one way in which things can be alike.

  Args:
    descriptor: sift, scene, phog, colour, geometry, dinov2 or siglip. Or "general", to
      share that aspect's descriptor and its settings.
    kernel: as `config.kernel`, which is used if this is empty.
    rows: the aspect of the similarity table to learn from; if empty, that of the same name.
      "name" learns nothing, and compares each region with the category's name.
      "neighbours" rows are drafted from that name, where the table has none.
    role: "fused" into the final score, "reported" beside it, or a "control" without baselines.
    weight: its share of the final score, where that is not learned.
    settings: those of the descriptor.
  """
  declared = ConfigDict(type_safe=False)
  declared.update(descriptor=descriptor, kernel=kernel, rows=rows, role=role, weight=float(weight))
  declared.settings = ConfigDict(settings)
  return declared


def get_config() -> ConfigDict:
  config = ConfigDict(type_safe=False)
  config.seed = 0
  config.methods = ("comparative",)  # And any of baseline1, baseline2, class_means.

  # What is compared. A feature file supplies the features of `general`.
  config.aspects = ConfigDict({"general": aspect("sift")})
  config.attributes = False  # Also fuse the table's undeclared aspects, on `general`'s descriptor.
  config.kernel = "auto"  # intersection, chi2, rbf, linear, or a function of two rows.
  config.gamma = 0.5  # Of the RBF kernel, which sees centred rows of unit length.

  # The objective, Eq. 2 and 3.
  config.weighting = "balanced"  # Or "printed", in which every region counts the same.
  config.regularization = 0.05  # lambda
  config.A = 4.0
  config.B = 0.5
  config.C = 0.0
  config.example_weight = 1.0
  config.negative_weight = 1.0
  config.bias = 1.0  # A constant that the projected solver adds to the kernel. 0: F has no bias.

  # The solver.
  config.solver = "projected"  # Or "online", for Eq. 4 and 7.
  config.budget = 512  # Kernel centres in a category's buffer.
  config.steps = 32
  config.sample_size = 4096  # Training regions kept. The commonest names give up the most.
  config.table_levels = 0  # Above 0, intersection machines score through tables of this size.

  # What is learned on held-out training images.
  config.tune = False  # lambda, A, B and C, for each method and aspect.
  config.tuning = ConfigDict()
  config.tuning.alphas = (0.1, 0.3, 1.0, 3.0)
  config.tuning.regularizations = (0.01, 0.03, 0.1, 0.3)
  config.tuning.episodes = 256  # At most so many pairs of a category and a number of examples.
  config.tuning.effort = 1.0  # The share of `steps` that each trial gets.
  config.learn_fusion = True  # If not, each aspect keeps its declared weight.
  config.discount = 0.0  # Times the confidence in a known name. None learns it.

  # Evaluation.
  config.test_fraction = 0.3  # Of the images, where the data has no split. 0 trains on all.
  config.test_regions_per_name = config_dict.placeholder(int)  # None evaluates them all.
  config.memory_mb = 1024  # For the scores that are held at one time.

  config.search = search.get_config()  # For searching an index. A run ignores it.
  config.label = label.get_config()  # For labelling and counting its photographs. Likewise.
  return config
