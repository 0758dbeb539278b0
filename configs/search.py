"""The settings of the one learner, which are `config.search`. docs/search.md gives the score.

A *row* is a whole photograph, a crop, a fixed camera's visit or a box. Scores are in log odds.
`sweep --index` measures other values on your own photographs.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
  config = ConfigDict(type_safe=False)

  # Rows. Each network's vectors are whitened over the collection, and then joined.
  config.dimensions = 128  # Principal components that are kept of a network.
  config.neighbours = 8  # How many rows stand for a kind: in smoothing, and as a like's own.
  config.sharpness = 12.0  # A neighbour weighs exp(this x (cosine - 1)),
  config.own_weight = 0.02  # and the row itself this.
  config.attention = 1.2  # How much a visit favours the views that clearly show something.
  config.crop_cost = 2.0  # What a crop, or one view of a visit, loses when it speaks alone.

  # Words.
  config.centring = 0.55  # The share of a text's mean over the collection that is taken off.
  config.lead = 1.0  # The lead from which one text fits some rows better than another.

  # Likes.
  config.likeness = 0.4  # The weight of their machines and of their own scores.
  config.found = -1.0  # The network's own score from which a like is in the collection.
  config.exactness = 3.0  # A row is that like itself as far as this power of its nearness says.
  config.like_name = 0.4  # The weight of a trusted name.
  config.like_level = 3.0  # The score of the best row.

  # The log odds that a name is meaningful.
  config.trust = 1.2  # For each unit by which it fits its hits better than a general word does,
  config.vagueness = 0.7  # less this share of how far its low scores are from ruling things out,
  config.agreement = 3.0  # and for each unit of its correlation with the likes.
  config.general = -5.0  # If one such as "bird" scores this, the likes count in any case.

  # Eq. 2 and 3.
  config.kernel = "rbf"  # Or "linear", or a function of two rows, which the likes then use too.
  config.gamma = 1.5  # Of "rbf".
  config.loss = "hinge"  # Or "squared_hinge", "logistic", or a function of the margins.
  config.budget = 512  # Kernel centres, which all categories share.
  config.margin = 24.0  # The log odds that the loss sees as 1.
  config.regularization = 1.5  # lambda
  config.wrong_weight = 0.3  # Of a negative, until its category has an example.
  config.A = 3.0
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
