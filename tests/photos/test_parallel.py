import itertools

import pytest

from comparative_sim.photos import parallel


def test_results_keep_their_order():
  assert list(parallel.imap(lambda n: -n, range(200))) == [-n for n in range(200)]


def test_an_endless_input_is_read_only_a_little_ahead():
  numbers = itertools.count()
  results = parallel.imap(str, numbers)
  assert next(results) == "0"
  results.close()
  assert next(numbers) < 40


def test_an_error_reaches_the_caller():
  with pytest.raises(ZeroDivisionError):
    list(parallel.imap(lambda n: 1 / n, [2, 1, 0, -1]))
