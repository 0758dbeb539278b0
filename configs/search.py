"""The settings of `search`, `review` and `label`, which are `config.search`.

A score is made at two levels, by the same method. `views` are whole photographs and the crops that
got a close look, and their scores are in log odds. `boxes` are the proposer's, and their scores
are in standard deviations. `sweep --index` measures other values on your own photographs.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
  config = ConfigDict(type_safe=False)
  config.views, config.boxes = _views(), _boxes()

  # A box's score is its own plus that of its view, times this.
  config.view_weight = 0.4
  # A view that scores above `clear` knows better than the detector, and gains this much more.
  config.clear = -2.5
  config.clear_weight = 5.0
  # If the name or a like scores `known` in some view, views show one thing each, and not scenes.
  config.known = -1.0
  config.known_gain = 6.0  # A view is then clear at so much less.
  config.prominence = 1.5  # And a box then gains by being its photograph's subject.
  # What a crop's score loses beside that of the whole photograph. It may show only a part.
  config.crop_cost = 2.0

  # A name is in doubt if no view scores `doubt` for it, and no box has log odds of `box_doubt`.
  config.doubt = -3.0
  config.box_doubt = -2.0
  # While it is, so many first hits are each chosen as if those before it were wrong.
  config.first_looks = 8
  config.spread = 0.1  # How much a hit then loses by resembling an earlier one.
  config.spread_after_failure = 1.0  # The same, for any name whose marks hold no find yet.

  # The examples that are read of a category, and of each like. Each may cost a pass.
  config.examples = 64
  config.like_examples = 4
  # So many of a name are also cut out, and shown to the view encoders.
  config.close_looks = 4
  return config


def _views() -> ConfigDict:
  config = ConfigDict(type_safe=False)

  # Appearance: each column is whitened over the collection, and the columns are joined.
  config.dimensions = 256  # Principal components that are kept of a column.
  config.shrinkage = 8.0  # Added to each variance, in units of their mean.
  config.meaning_shrinkage = 8.0  # The same, for a column that also reads text.
  # A collection of few kinds varies in few directions, and whitening would flatten the kinds
  # themselves. So where it has fewer directions than this, both grow in proportion.
  config.variety = 40.0
  config.meaning_length = 0.7  # Of a column that also reads text, beside 1 for the others.

  # The machine's buffer of kernel centres.
  config.evidence = 256  # Slots for examples and marks. Of too many, the latest are kept.
  config.candidates = 384  # Slots for what the words and examples point to.
  config.background = 256  # Slots for a random sample of the collection.
  # Its kernel is `linear` x cosine + `steep` x exp(`gamma` x (cosine - 1)). With `steep` at 0,
  # nothing is smoothed either.
  config.linear = 1.0
  config.steep = 1.0
  config.gamma = 8.0

  # A text's scores, where the network does not give log odds: their mean and standard deviation.
  config.typical = -11.0
  config.deviation = 2.8
  config.description = 0.5  # Its weight beside the name.
  config.distinctness = 0.0  # How much of a box's objectness counts towards every text.

  # The first hypothesis: the name is right.
  config.own_weight = 0.3  # Of a row's own score, as it is smoothed with its neighbours'.
  config.rivals = 0.75  # The loss where another category's name fits better.
  config.rival_likes = 0.2  # The loss where a like's name fits better.
  config.agreement = 4.0  # The loss for being far from likes that are present,
  config.name_being_like = 0.4  # and for being one of them.
  config.expansion = 0.0  # The gain from looking like the name's best hits.
  config.leaders = 20  # How many hits those are.
  config.expansion_fade = 3.0  # With n examples, 1 / (1 + n x this) of that gain is left.

  # The second: the category is near its likes, but is none of them.
  config.present = -2.2  # The score from which a text has found what it names.
  config.like_sharpness = 1.0  # How narrowly a like's own rows are picked by their scores.
  config.like_margin = 1.0  # A row this close to a like's best is probably that like.
  config.same_kind = 0.5  # So is a row that has this cosine with one that was shown as similar.
  config.kind_sharpness = 24.0  # How suddenly that begins.
  config.like_words = 0.6  # The weight of the likes' scores.
  config.words_enough = 4.0  # They count up to so much below its best, or the like would win.
  config.like_nearness = 22.0  # The weight of the cosine with the likes' own rows,
  config.near_enough = 0.3  # which counts up to this.
  config.too_near = 3.3  # The loss for going past that.
  config.being_like = 6.0  # The loss for being a like,
  config.being_rival = 4.7  # or another category.
  config.like_name = 0.4  # The weight of the name, which may still say something.
  config.objectness = 0.0  # The weight of being a distinct thing.
  config.like_level = -2.0  # The score of this hypothesis's best row,
  config.like_absence = 2.3  # less this much of what the best like lacks to a score of 0.

  config.unlike = 0.5  # The loss for what an unlike names.

  # Trust moves with the evidence.
  config.distrust = 0.3  # What a hypothesis loses for each of its hits that was wrong.
  config.name_doubt = 0.25  # With n wrong hits and no find, `like_name` shrinks by 1 + n x this.
  config.name_fade = 0.5  # With n examples, 1 / (1 + n x this) of the name's score is left,
  config.like_fade = 1.0  # and likewise of the likes'.
  config.faded = -23.0  # The score to which they fade. Examples must make a view clear from there.

  # Eq. 2 and 3. The loss sees (score - threshold) / margin.
  config.threshold = -2.0
  config.margin = 30.0
  config.regularization = 1.0  # lambda
  config.negative_weight = 1.0  # Of the background, once there is an example.
  config.wrong_weight = 0.4  # Of the marks that are wrong or similar. With n of them,
  config.half_weight = 4.0  # n / (n + this) of that is used.
  config.A = 0.2
  config.B = 1.0
  config.C = 0.0
  config.A_alone = 2.0  # A, where there is neither a name nor an example.
  config.baseline2 = False  # Similar rows are further positives, in place of the pairs.
  config.steps = 40
  return config


def _boxes() -> ConfigDict:
  """What differs for boxes. There are many of them, so their machine is linear."""
  config = _views()
  config.update(dimensions=384, shrinkage=2.0, meaning_shrinkage=0.5)
  config.update(variety=0.0, meaning_length=0.5)
  config.update(candidates=32, background=1024, steep=0.0)
  config.update(typical=0.0, deviation=1.0, distinctness=0.3)
  config.update(rivals=0.0, rival_likes=0.3, agreement=0.0, name_being_like=0.0, expansion=0.4)
  config.update(present=3.0, like_words=1.0, like_nearness=0.0, being_like=0.0, being_rival=0.0)
  config.update(like_name=0.0, objectness=0.2, like_level=0.0, like_absence=0.0, unlike=1.0)
  config.update(too_near=0.0, distrust=0.0, name_fade=0.0, faded=0.0)
  config.update(threshold=5.0, margin=8.0, regularization=0.15, wrong_weight=0.15)
  return config
