"""Which photographs and categories go out: those asked for, as far as their files are there."""

from collections.abc import Callable, Container, Iterable, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from comparative_sim import names
from comparative_sim.errors import InputError
from comparative_sim.export import contents
from comparative_sim.export.contents import Annotated, Contents, ExportRequest, ExportSource, Rest
from comparative_sim.export.people import note as people_note
from comparative_sim.index.photographs import File
from comparative_sim.photos import images, videos
from comparative_sim.photos.regions import Box
from comparative_sim.storage import ownership


class Lost(NamedTuple):
  """A confirmed box that was left out, since its photograph is gone or has changed."""

  category: str
  image: str
  box: Box


def chosen(source: ExportSource, request: ExportRequest, rest: Rest) -> Contents:
  """Returns the photographs of which a person or the model has said something."""
  asked = set(source.class_numbers if request.categories is None else request.categories)
  within = source.photographs.keys() if request.photographs is None else request.photographs
  predicted = [p for p in request.predicted or () if p.category in asked and p.photograph in within]
  judged = [j for j in source.judgements if j.category in asked and j.photograph in within]
  categories = {
    *(each.category for each in judged if each.is_right),
    *(each.category for each in predicted),
    *rest.categories,
  }
  answered = (
    number
    for number, each in source.known.items()
    if asked & (each.holds | each.lacks) or (each.is_complete and not each.holds)
  )
  numbers = {each.photograph for each in judged}.union(
    (each.photograph for each in predicted),
    rest.photographs,
    (number for number in (*answered, *request.empty) if number in within),
  )
  photographs = (source.photographs[n] for n in numbers & source.photographs.keys())
  found = contents.annotated(photographs, categories, source, request._replace(predicted=predicted))
  is_whole = request.categories is None and request.photographs is None
  named = categories.union(
    source.class_numbers if is_whole else request.categories or (),
    *(each.answered for each in found if each.annotations),
  )
  return Contents(
    found,
    sorted(categories, key=source.class_numbers.__getitem__),
    {name: number for name, number in source.class_numbers.items() if name in named},
    request.predicted is not None,
  )


def without_people(chosen: Contents, people: Set[int]) -> Contents:
  """A category that only those photographs hold goes with them."""
  staying = [each for each in chosen.photographs if each.photograph.number not in people]
  before, after = (
    {box.category for each in some for box in each.annotations}
    for some in (chosen.photographs, staying)
  )
  gone = before - after
  return chosen._replace(
    photographs=staying,
    categories=[name for name in chosen.categories if name not in gone],
    class_numbers={name: n for name, n in chosen.class_numbers.items() if name not in gone},
  )


def files(source: ExportSource, request: ExportRequest, chosen: Contents) -> list[File]:
  """Returns the photographs' files, and the undecodable ones of the folders that were asked for."""
  every, within = source.files(), request.photographs
  numbers = {each.photograph.number for each in chosen.photographs}
  folders = {f.path.parent for f in every if within is None or not within.isdisjoint(f.photographs)}

  def is_listed(file: File) -> bool:
    if not file.photographs:
      return file.path.parent in folders and file.is_unchanged()
    return not numbers.isdisjoint(file.photographs) and (
      file.is_unchanged() or is_intact(source, file.photographs[0], file.path)
    )

  return list(filter(is_listed, every))


def is_intact(source: ExportSource, number: int, path: Path | None = None) -> bool:
  """Tells whether its file, or another, still holds the picture that was indexed, by reading it."""
  photograph = source.photographs.get(number)
  if not photograph or not (file := path or photograph.path) or not file.is_file():
    return False
  if photograph.frame is not None:
    return source.number_of(videos.digest(file, photograph.frame).hex()) == number
  if source.number_of(ownership.digest(file.resolve())) != number:
    return False
  return bool(path) or images.header(file).upright_size == photograph.size  # A sidecar can turn it.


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


def require_some(
  found: Sequence[Annotated],
  lost: Sequence[Lost],
  request: ExportRequest,
  unboxed: int,
  people: int,
) -> None:
  """Refuses an export that would replace an earlier one with nothing, as on an unplugged disk."""
  if any(each.photograph.path and each.annotations for each in found):
    return
  gone = [each.image for each in lost] + [e.photograph.name for e in found if e.annotations]
  if gone:
    raise InputError(
      f"Every confirmed box is on a photograph that is gone or has changed, such as {gone[0]}. "
      "If the folder has moved, or its files were edited, index it again."
    )
  if people:
    raise InputError(f"There is nothing else to export. {people_note(people)}")
  among = "" if request.photographs is None else " among the chosen photographs"
  nor = "" if request.predicted is None else ", and the model is sure of none"
  cure = unboxed_note(unboxed) if unboxed else "Mark some with `review --category=NAME`."
  raise InputError(
    f"No box{among} has been marked right yet{nor}, so there is nothing to export. {cure}"
  )


def unboxed_note(count: int) -> str:
  return (
    f"Left out, since an answer confirms no box: {names.counted(count, 'photograph')}. "
    "--predicted gives them the model's boxes."
  )
