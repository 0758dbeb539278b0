import contextlib
import os
import sqlite3
from pathlib import Path, PureWindowsPath

import pytest

from comparative_sim import databases


@pytest.mark.skipif(os.name == "nt", reason="There the first path is on another computer.")
@pytest.mark.parametrize(
  "path",
  [PureWindowsPath(r"\\nas\share\my.index"), Path("a?b#c%20 é"), Path("caf\udce9")],
  ids=ascii,
)
def test_sqlite_is_given_the_path_as_it_is(path, tmp_path, monkeypatch):
  monkeypatch.chdir(tmp_path)
  with pytest.raises(sqlite3.OperationalError, match="unable to open"):
    databases.connect(path, "mode=rw")
  with contextlib.closing(databases.connect(path, "mode=rwc")) as database:
    database.execute("CREATE TABLE marks (id)")
  assert [each.name for each in tmp_path.iterdir()] == [str(path)]
