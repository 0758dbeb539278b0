"""Examples from outside the index, as the networks see them."""

import collections
import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from etils import epy
from ml_collections import ConfigDict

from comparative_sim import names, progress
from comparative_sim.errors import InputError
from comparative_sim.features import cache, columns
from comparative_sim.features.columns import BOXES, Described
from comparative_sim.features.networks import Networks, Unusable
from comparative_sim.index import marks
from comparative_sim.index.categories import Query
from comparative_sim.search.evidence import Shown

with epy.lazy_imports():  # A search by words needs neither of these.
  from comparative_sim.photos import parallel
  from comparative_sim.search import example_reader


def read(
  networks: Networks, source: Any, asked: Sequence[Query], config: ConfigDict
) -> list[Shown]:
  """Reads and describes whatever `example_reader` takes. Each picture is opened once."""
  if source is None:
    return []
  others = [name for query in asked for name in (*query.like, *query.unlike)]
  listed = example_reader.read(
    source,
    [query.category for query in asked],
    others,
    most=config.examples,
    most_of_others=config.close_looks,
  )
  counts: collections.Counter[str] = collections.Counter()
  by_picture = collections.defaultdict(list)
  for example in listed:
    counts[example.name] += 1
    is_seen = example.is_crop or counts[example.name] <= config.close_looks or not networks.proposer
    by_picture[example.photo, example.content].append((example, is_seen))
  is_strict = getattr(source, "strict", len(by_picture) == 1 or isinstance(source, list | tuple))

  def describe(
    group: list[tuple["example_reader.Example", bool]],
  ) -> list[tuple["example_reader.Example", Described]]:
    some, are_seen = zip(*group, strict=True)
    try:
      return list(zip(some, _described(networks, some, are_seen), strict=True))
    except InputError as error:
      if is_strict or isinstance(error, Unusable):
        raise
      progress.log.warning(f"Skipped the example {some[0].photo.id}: {error}")
      return []

  groups = parallel.imap(describe, by_picture.values())
  return [
    Shown(names.fold(example.name), example.verdict, "", box)
    for group in progress.track(groups, "Examples", len(by_picture))
    for example, box in group
  ]


def _described(
  networks: Networks, some: Sequence["example_reader.Example"], are_seen: Sequence[bool]
) -> list[Described]:
  """Describes boxes of one picture, or reads them from the cache."""
  photo, content, boxes = some[0].photo, some[0].content, [each.box for each in some]
  digest = hashlib.sha256(content or b"").hexdigest()
  digest = marks.digest(photo.path, photo.frame) if photo.path else digest
  frame = photo.width, photo.height, photo.upright, photo.sidecar
  types = [(column.name, columns.record_type(column.size)) for column in networks.columns]

  def compute() -> np.ndarray:
    picture, records = some[0].picture(networks.least_size), np.zeros(len(boxes), dtype)
    for number, each in enumerate(networks.describe(picture, frame[:2], boxes, are_seen)):
      for name, record in each.items():
        records[name][number] = record
    return records

  dtype = np.dtype([(BOXES, columns.PLACE), *types])
  key = cache.key("examples", networks.columns, digest, frame, boxes, are_seen)
  return [
    {BOXES: each[BOXES]} | {name: each[name] for name, _ in types if each[name]["step"]}
    for each in cache.remember(key, compute)
  ]
