"""The settings of the one learner, which are `config.search`. docs/search.md gives the score.

A *row* is a whole photograph, a crop, a fixed camera's visit or a box. Scores are in log odds.
`sweep --index` measures other values on your own photographs.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
  config = ConfigDict(type_safe=False)

  # Rows. Each network's vectors are whitened over the collection, and then joined.
  config.dimensions = 256  # Principal components that are kept of a network.
  config.shrinkage = 2.0  # Added to each variance, in units of a typical one.
  config.neighbours = 8  # How many rows stand for a kind: in smoothing, and as a like's own.
  config.sharpness = 12.0  # A neighbour weighs exp(this x (cosine - 1)),
  config.own_weight = 0.02  # and the row itself this.
  config.attention = 0.6  # How much a visit favours the views that clearly show something.
  config.crop_cost = 3.0  # What a crop, or one view of a visit, loses when it speaks alone.

  # Words.
  config.centring = 0.5  # The share of a text's mean over the collection that is taken off.
  config.found = 1.0  # The network's own score from which a text has found what it names.
  config.near_enough = 3.0  # Nearness to a like counts up to this.
  config.like_words = 0.75  # The weight of the likes' own scores.
  config.claimed = 5.0  # The loss for being one of the likes, or another category.
  config.agreement = 0.1  # How much likeness counts while the name is believed,
  config.like_name = 0.65  # and how much the name counts while the likes are.
  config.like_level = 4.0  # The score of the likes' best row, if the name means nothing.
  config.lead = 6.5  # The likes are believed if their best score leads the name's by this.
  config.distrust = 2.5  # What they lose for each unit by which it does not.

  # Eq. 2 and 3.
  config.kernel = "rbf"  # Or "linear", or a function of two rows, which the likes then use too.
  config.gamma = 2.0  # Of "rbf".
  config.loss = "hinge"  # Or "squared_hinge", "logistic", or a function of the margins.
  config.budget = 512  # Kernel centres, which all categories share.
  config.margin = 24.0  # The log odds that the loss sees as 1.
  config.regularization = 1.0  # lambda
  config.wrong_weight = 0.3  # Of a negative, until its category has an example.
  config.A = 2.0
  config.B = 1.0
  config.C = 0.0
  config.baseline2 = False  # Similar rows are further positives, in place of the pairs.
  config.steps = 60

  # Boxes. A box's score is in standard deviations over the collection.
  config.objectness = 0.3  # The weight of being a distinct thing.
  config.box_weight = 2.0  # The log odds for each standard deviation,
  config.box_level = 3.5  # counted from so many.

  config.examples = 64  # How many are read of a category. Each may cost a pass.
  config.close_looks = 4  # How many of those are cut out too, and how many are read of a like.
  return config
