"""Which photographs and categories go out: those asked for, as far as their files are there."""

from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple

from comparative_sim.errors import InputError
from comparative_sim.export import contents
from comparative_sim.export.contents import Annotated, Contents, Request, Rest, Source
from comparative_sim.photos import images
from comparative_sim.photos.regions import Box
from comparative_sim.storage import ownership


class Lost(NamedTuple):
  """A confirmed box that was left out, since its photograph is gone or has changed."""

  category: str
  image: str
  box: Box


def chosen(source: Source, request: Request, rest: Rest) -> Contents:
  """Returns the photographs with a box, the known backgrounds, and those that the model judged."""
  asked = set(source.class_numbers if request.categories is None else request.categories)
  within = source.photographs.keys() if request.photographs is None else request.photographs
  predicted = [p for p in request.predicted or () if p.category in asked and p.photograph in within]
  judged = [j for j in source.judgements if j.category in asked and j.photograph in within]
  categories = sorted(
    {each.category for each in judged if each.is_right}
    | {each.category for each in predicted}
    | set(rest.categories),
    key=source.class_numbers.__getitem__,
  )
  decided = {each.photograph for each in predicted}
  numbers = decided.union(rest.photographs, (each.photograph for each in judged))
  photographs = (source.photographs[n] for n in numbers & source.photographs.keys())
  found = [
    each
    for each in contents.annotated(
      photographs, categories, source.judgements, predicted, request.likely
    )
    if each.annotations or each.is_background or each.photograph.number in decided
  ]
  is_whole = request.categories is None and request.photographs is None
  named = source.class_numbers if is_whole else [*categories, *(request.categories or ())]
  class_numbers = {name: source.class_numbers[name] for name in named}
  return Contents(found, categories, class_numbers, request.predicted is not None)


def is_intact(source: Source, number: int) -> bool:
  """Tells whether the file still holds the picture that was indexed. It reads the whole file."""
  photograph = source.photographs.get(number)
  if not photograph or not photograph.path:
    return False
  return (
    source.number_of(ownership.digest(photograph.path.resolve())) == number
    and images.header(photograph.path).upright_size == photograph.size  # A sidecar can turn it.
  )


def available(
  photographs: Iterable[Annotated], is_intact: Callable[[int], bool], copied: Container[int]
) -> tuple[list[Annotated], tuple[Lost, ...]]:
  """Returns those that have their file, or are among the `copied` and now have no `path`."""
  found: list[Annotated] = []
  lost: list[Lost] = []
  for each in photographs:
    photograph = each.photograph
    if each.annotations or each.is_background:
      is_there = is_intact(photograph.number)
    else:  # Most of a collection is of this kind, and reading it all would take long.
      is_there = bool(photograph.path and photograph.path.is_file())
    if is_there:
      found.append(each)
    elif photograph.number in copied:
      found.append(each._replace(photograph=photograph._replace(path=None)))
    else:
      confirmed = (box for box in each.annotations if box.is_confirmed)
      lost.extend(Lost(box.category, photograph.name, box.box) for box in confirmed)
  return found, tuple(lost)


def require_some(found: Sequence[Annotated], lost: Sequence[Lost], request: Request) -> None:
  """Refuses an export that would replace an earlier one with nothing, as on an unplugged disk."""
  if any(each.photograph.path and not each.is_background for each in found):
    return
  gone = [each.image for each in lost] + [e.photograph.name for e in found if e.annotations]
  if gone:
    raise InputError(
      f"Every confirmed box is on a photograph that is gone or has changed, such as {gone[0]}. "
      "If the folder has moved, or its files were edited, index it again."
    )
  among = "" if request.photographs is None else " among the chosen photographs"
  nor = "" if request.predicted is None else ", and the model is sure of none"
  raise InputError(f"No box{among} has been marked right yet{nor}, so there is nothing to export.")
