"""Which photographs train and which validate. An event lies on one side, and stays there."""

import hashlib
from collections.abc import Mapping, Sequence

from comparative_sim.export.contents import Annotated

TRAIN, VAL = "train", "val"
UNFINISHED = "unfinished"  # Training on these would teach that an unmarked object is background.
PREDICTED, PREDICTED_VAL = "predicted", "predicted_val"  # The second shares its events with VAL.
ALL = (TRAIN, VAL, UNFINISHED, PREDICTED, PREDICTED_VAL)

_VAL_SHARE = 0.2


def assign(photographs: Sequence[Annotated], earlier: Mapping[int, str]) -> dict[int, str]:
  """Returns the subset of each photograph, by its number.

  Args:
    photographs: each has a box, or is a known background.
    earlier: the subsets that an earlier export into the same folder gave.
  """
  sound = [each for each in photographs if _is_sound(each)]
  in_val = _validating(sound, earlier)
  subsets = {}
  for each in photographs:
    number, is_val = each.photograph.number, each.photograph.event in in_val
    if _is_sound(each):
      subsets[number] = VAL if is_val else TRAIN
    elif not all(box.is_confirmed for box in each.annotations):
      subsets[number] = PREDICTED_VAL if is_val else PREDICTED
    else:
      subsets[number] = UNFINISHED
  return subsets


def _is_sound(each: Annotated) -> bool:
  return not each.is_unfinished and all(box.is_confirmed for box in each.annotations)


def _validating(photographs: Sequence[Annotated], earlier: Mapping[int, str]) -> set[int]:
  """Returns the events of VAL. Each draws its own lot, so more marks move no other event."""
  held: dict[int, set[str]] = {}  # The categories of each event.
  sides: dict[int, set[str | None]] = {}
  for photograph, annotations, *_ in photographs:
    held.setdefault(photograph.event, set()).update(box.category for box in annotations)
    sides.setdefault(photograph.event, set()).add(earlier.get(photograph.number))
  events = sorted(held, key=_lot)
  in_val = {
    event
    for event in events
    if TRAIN not in sides[event] and (VAL in sides[event] or _lot(event) < _VAL_SHARE)
  }

  def trained(without: set[int]) -> set[str]:
    return set().union(*(held[event] for event in events if event not in without))

  # Among a few events, the lots may leave a category nothing to train on, or VAL no box.
  for category in sorted(trained(set())):
    if category not in trained(in_val):
      in_val.remove(max((event for event in in_val if category in held[event]), key=_lot))
  if not any(held[event] for event in in_val):
    new_first = sorted(events, key=lambda event: TRAIN in sides[event])
    spare = (event for event in new_first if held[event] and held[event] <= trained({event}))
    if (event := next(spare, None)) is not None:
      in_val.add(event)
  return in_val


def _lot(event: int) -> float:
  """Returns a number between 0 and 1 that is the same for good."""
  return int.from_bytes(hashlib.sha256(b"%d" % event).digest()[:6]) / 2**48
