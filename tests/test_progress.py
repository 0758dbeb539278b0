import itertools
import logging
import types

import pytest

from comparative_sim import progress


@pytest.fixture(autouse=True)
def heard(monkeypatch):
  """The command line, if an earlier test ran it, keeps the messages to itself."""
  monkeypatch.setattr(progress.log, "propagate", True)


@pytest.mark.parametrize(
  ("total", "first"),
  [
    (4, "2 of 4, about 30 s left"),
    (42, "2 of 42, about 10 min left"),
    (1002, "2 of 1,002, about 4 h 10 min left"),
    (None, "2"),
  ],
)
def test_a_log_file_gets_the_time_left_now_and_then(total, first, monkeypatch, caplog):
  clock = itertools.count(step=15)
  monkeypatch.setattr(progress, "time", types.SimpleNamespace(monotonic=clock.__next__))
  with caplog.at_level(logging.INFO, "comparative_sim"):
    assert list(progress.track(map(str, "abcd"), "Counting", total)) == list("abcd")
  assert caplog.messages[0] == f"Counting: {first}"
  assert len(caplog.messages) == 2
  assert ("left" in caplog.messages[1]) == (total in (42, 1002))


def test_a_file_name_that_is_not_utf8_can_be_logged(caplog):
  progress.log.warning("Skipped " + b"caf\xe9.jpg".decode(errors="surrogateescape"))
  assert caplog.messages == [r"Skipped caf\udce9.jpg"]
