"""The settings of `label` and of the count, which are `config.label`. See docs/label.md."""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
  config = ConfigDict(type_safe=False)
  config.yes = 0.7  # The probability from which a photograph is a `yes`,
  config.no = 0.05  # and that below which it is a `no`.

  # A row's nearness: kernel ridge regression on the marks, with the kernel exp(`gamma` x cosine).
  config.gamma = 1.0
  config.ridge = 0.03
  config.few = 1.0  # From n events with a right mark, it is raised by 1 + this / n.

  # The prior of the log odds: the mean and the standard deviation of each coefficient.
  config.bias, config.bias_spread = -13.0, 1.5
  config.slope, config.slope_spread = 20.0, 3.0  # Of the nearness.
  config.name_slope, config.name_slope_spread = 1.4, 0.4  # Of the name's standard score.

  # The model is believed if it gives the right marks that it has not seen this mean probability.
  config.recall = 0.7
  config.precision = 0.85  # Its `yes` alone is believed if so many of those on the marks are right,
  config.name_agrees = 2.5  # or if the only right mark has this standard score for the name.

  # The count.
  config.draws = 30  # Photographs in a check.
  config.uniform = 0.15  # The share of the draws that ignores the model.
  config.overlooked = 0.02  # Finds that a believed model does not see, for each that it sees.
  config.temper = 0.35  # How much its log odds still say about where those are.
  # Standard deviations of the error in the log odds: of all together, of one range of them, and of
  # the overlooked finds.
  config.shift, config.bend, config.overlooked_spread = 0.7, 0.7, 2.0
  return config
