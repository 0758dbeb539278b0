"""Reads the partition file, which groups names by scene or taxonomy."""

from pathlib import Path

from comparative_sim import names
from comparative_sim.data import sheets
from comparative_sim.data.similarity import checking
from comparative_sim.errors import InputError


def read(path: Path) -> dict[str, str]:
  """Returns each name's partition. Both are folded."""
  partitions: dict[str, str] = {}
  problems = []
  for record in sheets.read_records(path, ("name", "partition")):
    name, partition = names.fold(record["name"]), checking.keyword(record["partition"])
    if not name or not partition:
      problems.append(
        f"row {record.number}: give both a name and its partition, or remove the row."
      )
    elif partitions.setdefault(name, partition) != partition:
      problems.append(
        f"row {record.number}: {name!r} is already in {partitions[name]!r}. Keep one partition."
      )
  checking.raise_all(str(path), problems)
  if not partitions:
    raise InputError(f"{path} lists no name. Add a row for each name, with its partition.")
  return partitions
