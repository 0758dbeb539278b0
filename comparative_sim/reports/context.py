"""What a report says besides the measurements."""

import dataclasses
from collections.abc import Mapping, Sequence

from comparative_sim.data.regions import Photo, Region, Skipped
from comparative_sim.data.similarity.table import Table


@dataclasses.dataclass(frozen=True)
class Context:
  """The run that an evaluation came from."""

  title: str
  synthetic: bool
  table: Table  # In the order of the study's categories.
  training_counts: Mapping[str, int]  # Regions of every name.
  data_summary: str  # One line.
  skipped: Sequence[Skipped] = ()
  notes: Sequence[str] = ()  # Sentences that qualify the results.
  # For each method, its tuned lambda, A, B and C.
  settings: Mapping[str, Mapping[str, float]] = dataclasses.field(default_factory=dict)
  # The weight of each aspect that the comparative method fuses.
  fusion: Mapping[str, float] = dataclasses.field(default_factory=dict)
  # In the order of the study's rows. None: the data has no pictures.
  test_regions: Sequence[tuple[Photo, Region]] | None = None
