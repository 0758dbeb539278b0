"""The settings of `label`, the questions and the counts: `config.label`. See docs/label.md."""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
  config = ConfigDict(type_safe=False)
  config.yes = 0.7  # The probability from which a photograph is a `yes`,
  config.no = 0.05  # and that below which it can be a `no`.

  # What is believed of the scores before any answer. Answers on held-out visits correct it.
  config.unknown = 0.02  # The odds that a visit shows something that is not on the list.
  config.short_list = 3.0  # For a list of n names, the square of this / n is added to those odds.
  config.shift = 0.7  # How far off one category's log odds are, on average.
  config.overlooked = 0.1  # Finds that the model does not see, for each that it sees,
  config.overlooked_spread = 1.5  # and the standard deviation of the logarithm of their number.
  config.temper = 0.35  # How much its log odds still say about where those are.

  config.novelty = 0.5  # How much a question is worth for being unlike all that was answered.
  config.draws = 30  # Photographs or visits in a check.
  config.uniform = 0.4  # The share of a count's draws that ignores the model.
  return config
