"""The examples of docs/api.md."""

import re
from pathlib import Path

from sklearn.metrics import roc_auc_score

import comparative_sim as cs

PAGE = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")


def test_the_examples_run_in_order_and_find_the_hidden_digit(tmp_path, monkeypatch):
  monkeypatch.chdir(tmp_path)
  found = {}
  exec("".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), found)
  assert roc_auc_score(found["y_new"] == 9, found["scores"][:, 0]) > 0.6


def test_every_public_name_is_on_the_page():
  assert [name for name in cs.__all__ if not re.search(rf"(`|cs\.){name}\b", PAGE)] == []
