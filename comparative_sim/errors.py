"""The one exception that the library raises on purpose."""


class InputError(ValueError):
  """Something that the user supplied cannot be used. The message names the place and the cure."""


class NothingToGoOn(InputError):
  """Nothing says what a search is to look for."""
