import itertools
import logging

from comparative_sim import progress


def test_a_log_file_gets_plain_lines_now_and_then(monkeypatch, caplog):
  clock = itertools.count(step=15)
  monkeypatch.setattr(progress.time, "monotonic", lambda: next(clock))
  with caplog.at_level(logging.INFO, "comparative_sim"):
    assert list(progress.track("abcd", "Counting")) == list("abcd")
  assert caplog.messages == ["Counting: 2 of 4", "Counting: 4 of 4"]


def test_a_file_name_that_is_not_utf8_can_be_logged(caplog):
  progress.log.warning("Skipped " + b"caf\xe9.jpg".decode(errors="surrogateescape"))
  assert caplog.messages == [r"Skipped caf\udce9.jpg"]
