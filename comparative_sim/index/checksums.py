"""SQLite does not notice a changed byte in a row. So each table has the sum of its rows' CRCs."""

import collections
import functools
import sqlite3
import zlib
from collections.abc import Iterable

from comparative_sim.index import schema


def track(database: sqlite3.Connection) -> None:
  """From now on, the connection notes each row that it changes, and what that does to the sum."""
  database.create_function("checksum", -1, _checksum)
  database.executescript(_triggers())


def changed_rows(database: sqlite3.Connection) -> dict[str, list[int]]:
  """Returns the numbers of the rows that have been noted, by table."""
  found = collections.defaultdict(list)
  for table, number in database.execute("SELECT DISTINCT name, number FROM noted"):
    found[table].append(number)
  return found


def update(database: sqlite3.Connection) -> None:
  """Brings the sums up to date. It is called once, at the end of a transaction."""
  gains = database.execute("SELECT sum(gain), name FROM noted GROUP BY name").fetchall()
  database.executemany("UPDATE checksums SET total = total + ? WHERE name = ?", gains)


def first_wrong(database: sqlite3.Connection, tables: Iterable[str]) -> str | None:
  """Returns the first of the tables that does not hold what was written to it."""
  totals = dict(database.execute("SELECT name, total FROM checksums"))
  for table in tables:
    if total(database, table, schema.columns(table)) != totals.get(table):
      return table
  return None


def total(database: sqlite3.Connection, table: str, columns: Iterable[str]) -> int:
  rows = database.execute(f"SELECT {', '.join(columns)} FROM {table}")
  return sum(_checksum(*row) for row in rows)


def _checksum(*row: object) -> int:
  return zlib.crc32(b"\0".join([v if type(v) is bytes else ascii(v).encode() for v in row]))


@functools.cache
def _triggers() -> str:
  statements = [
    "PRAGMA temp_store = MEMORY",
    "PRAGMA recursive_triggers = ON",  # Without it, REPLACE deletes unnoticed.
    "CREATE TEMP TABLE noted (name, number, gain)",
  ]
  for table in schema.TABLES:
    new, old = (
      f"checksum({', '.join(f'{row}.{column}' for column in schema.columns(table))})"
      for row in ("NEW", "OLD")
    )
    for event, row, gain in (
      ("INSERT", "NEW", new),
      ("UPDATE", "NEW", f"{new} - {old}"),
      ("DELETE", "OLD", f"-{old}"),
    ):
      statements.append(
        f"CREATE TEMP TRIGGER {table}_{event} AFTER {event} ON main.{table} "
        f"BEGIN INSERT INTO noted VALUES ('{table}', {row}.number, {gain}); END"
      )
  return ";".join(statements)
