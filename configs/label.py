"""The settings of `label` and of the count, which are `config.label`. docs/label.md explains them."""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
  config = ConfigDict(type_safe=False)
  config.yes = 0.7  # The probability from which a photograph is a `yes`,
  config.no = 0.05  # and that below which it is a `no`.

  # Kernel ridge regression on the marks, with the kernel exp(`gamma` x (cosine - 1)).
  config.gamma = 1.0
  config.ridge = 0.1

  # The calibration's prior: the mean and the standard deviation of each coefficient.
  config.bias, config.bias_spread = -5.0, 2.0
  config.slope, config.slope_spread = 10.0, 5.0
  config.name_slope, config.name_slope_spread = 0.2, 0.2

  # The count.
  config.draws = 30  # Photographs in a check.
  config.shift = 1.0  # How far all log odds may be off together,
  config.bend = 1.0  # and how far those of one range may be.
  return config
