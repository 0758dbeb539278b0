"""The passes over an index's photographs: each as a whole, and then its boxes and crops.

The frames of a fixed camera have one pass of their own in place of both.
"""

import dataclasses
import itertools
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image

from comparative_sim.features import columns, crops, encoders, proposers, texts
from comparative_sim.features.columns import BOXES, CROPS, MOTION, WHOLE, Parts
from comparative_sim.features.recipes import Decoded, Network

_Draft = dict[str, np.ndarray]


@dataclasses.dataclass(frozen=True)
class Stage:
  """Some parts that are made together. It may be used from several threads at once."""

  name: str  # For a progress bar.
  parts: tuple[str, ...]
  least_size: tuple[int, int]  # At which a photograph must be decoded.
  _complete: Callable[[Sequence[Decoded], list[_Draft]], None]

  @property
  def batch(self) -> int:
    """How many photographs it likes at once."""
    from comparative_sim.features import devices

    return devices.batch_size()

  def describe(self, pictures: Sequence[Decoded], have: Sequence[Parts]) -> list[Parts]:
    """Returns each photograph's parts that are missing from `have`.

    A part that is made again takes with it those that describe its boxes, so they come back too.
    A photograph that has MOTION is a trap's, though no background was found for it.
    """
    drafts = [dict(parts) for parts in have]
    self._complete(pictures, drafts)
    return [
      {name: draft[name] for name in self.parts if draft.get(name) is not parts.get(name)}
      for draft, parts in zip(drafts, have, strict=True)
    ]


def of_wholes(views: Sequence[encoders.OfViews]) -> Stage:
  def complete(pictures: Sequence[Decoded], drafts: list[_Draft]) -> None:
    for encoder in views:
      todo = _lacking(pictures, drafts, part(encoder, WHOLE))
      records = view_records(encoder, [image for (image, _), _ in todo])
      for number, (_, draft) in enumerate(todo):
        draft[part(encoder, WHOLE)] = records[number : number + 1]

  parts = tuple(part(encoder, WHOLE) for encoder in views)
  return Stage("Whole photographs", parts, least_size(views), complete)


def of_boxes(
  proposer: proposers.Detector | proposers.Windows,
  box_encoders: Sequence[encoders.OfBoxes],
  views: Sequence[encoders.OfViews],
  crop_count: int,
  reader: texts.Reader,
) -> Stage:
  """`reader` reads texts for the proposer's column. With no `views`, there are no crops."""
  own_column = [proposer] if isinstance(proposer, proposers.Detector) else []
  of_crops = [CROPS, *(part(encoder, CROPS) for encoder in views)] if views else []
  parts = (BOXES, *(part(each, BOXES) for each in (*own_column, *box_encoders)), *of_crops)

  def complete(pictures: Sequence[Decoded], drafts: list[_Draft]) -> None:
    _forget(drafts, BOXES, parts)
    _propose(proposer, pictures, drafts)
    for encoder in box_encoders:
      if todo := _lacking(pictures, drafts, part(encoder, BOXES)):
        boxes = [draft[BOXES]["box"].astype(int) for _, draft in todo]
        found = encoder.embed_boxes([picture for picture, _ in todo], boxes)
        for (_, draft), vectors in zip(todo, found, strict=True):
          draft[part(encoder, BOXES)] = columns.quantised(vectors)
    if views:
      _forget(drafts, CROPS, of_crops)
      for (_, size), draft in _lacking(pictures, drafts, CROPS):
        records = draft[part(proposer, BOXES)]
        draft[CROPS] = _chosen(draft[BOXES], records, reader.embed(crops.KINDS), size, crop_count)
      for view in views:
        _embed_crops(view, _lacking(pictures, drafts, part(view, CROPS)))

  return Stage("Boxes", parts, least_size([proposer, *box_encoders, *views]), complete)


def of_motion(
  detector: proposers.Detector,
  views: Sequence[encoders.OfViews],
  crop_count: int,
  reader: texts.Reader,
  parts: Sequence[str],
) -> Stage:
  """Makes only the views of those `parts`. The detector chooses the crops where none are given."""

  def complete(pictures: Sequence[Decoded], drafts: list[_Draft]) -> None:
    if todo := _lacking(pictures, drafts, CROPS):
      detected = detector.detect([picture for picture, _ in todo])
      for ((_, size), draft), found in zip(todo, detected, strict=True):
        kept, kinds = detector.kept(found.off_strips(size)), reader.embed(crops.KINDS)
        places = columns.places(kept.boxes, kept.objectness)
        draft[CROPS] = _chosen(places, kept.records, kinds, size, crop_count)
    cut = [
      [crops.cut_moving(*picture, box) for box in draft[CROPS]["box"]]
      for picture, draft in zip(pictures, drafts, strict=True)
    ]
    for view in views:  # Wholes and crops go together, which fills the batches.
      todo = _lacking(pictures, drafts, part(view, WHOLE))
      records = view_records(view, [*(image for (image, _), _ in todo), *itertools.chain(*cut)])
      for _, draft in todo:
        draft[part(view, WHOLE)], records = np.split(records, [1])
      for draft in drafts:
        draft[part(view, CROPS)], records = np.split(records, [len(draft[CROPS])])

  return Stage("Fixed cameras", (*parts, MOTION), least_size([detector, *views]), complete)


def part(network: Network, kind: str) -> str:
  return f"{network.column}.{kind}"


def least_size(networks: Sequence[Network]) -> tuple[int, int]:
  widths, heights = zip(*(each.least_size for each in networks), strict=True)
  return max(widths), max(heights)


def view_records(encoder: encoders.OfViews, images: Sequence[Image.Image]) -> np.ndarray:
  """Returns a record of unit length for each image."""
  vectors = encoder.embed_views(images) if images else np.empty((0, encoder.size), np.float32)
  return columns.quantised(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _propose(
  proposer: proposers.Detector | proposers.Windows,
  pictures: Sequence[Decoded],
  drafts: list[_Draft],
) -> None:
  if isinstance(proposer, proposers.Windows):
    for (_, size), draft in _lacking(pictures, drafts, BOXES):
      draft[BOXES] = columns.places(proposer.boxes(size))
  elif todo := _lacking(pictures, drafts, part(proposer, BOXES)):
    detected = proposer.detect([picture for picture, _ in todo])
    for ((_, size), draft), every in zip(todo, detected, strict=True):
      found = every.off_strips(size) if MOTION in draft else every
      kept = found.found_again(draft[BOXES]["box"]) if BOXES in draft else proposer.kept(found)
      draft.setdefault(BOXES, columns.places(kept.boxes, kept.objectness))
      draft[part(proposer, BOXES)] = kept.records


def _chosen(
  places: np.ndarray, records: np.ndarray, kinds: np.ndarray, size: tuple[int, int], count: int
) -> np.ndarray:
  """Returns the places of the crops. They follow from what is stored, with no detector pass."""
  logits = kinds @ columns.dequantised(records).T + records["bias"] + places["objectness"]
  return places[np.array(crops.chosen(places["box"].astype(int), logits, size, count), int)]


def _embed_crops(encoder: encoders.OfViews, todo: Sequence[tuple[Decoded, _Draft]]) -> None:
  cut = [crops.cut(*picture, box) for picture, draft in todo for box in draft[CROPS]["box"]]
  records = view_records(encoder, cut)
  for _, draft in todo:
    draft[part(encoder, CROPS)], records = np.split(records, [len(draft[CROPS])])


def _lacking(
  pictures: Sequence[Decoded], drafts: list[_Draft], name: str
) -> list[tuple[Decoded, _Draft]]:
  return [pair for pair in zip(pictures, drafts, strict=True) if name not in pair[1]]


def _forget(drafts: list[_Draft], places: str, described: Sequence[str]) -> None:
  """Another machine may find slightly other boxes, which the old vectors would not describe."""
  for draft in drafts:
    if places not in draft:
      for name in described:
        draft.pop(name, None)
