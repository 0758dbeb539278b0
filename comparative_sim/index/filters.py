"""Which photographs a search is restricted to: by folder, date, camera and station."""

import calendar
import contextlib
import dataclasses
import datetime
import os
import re
from typing import TypeAlias

from comparative_sim.errors import InputError

Date: TypeAlias = str | datetime.date

_MONTHS = (
  "january", "february", "march", "april", "may", "june", "july", "august", "september",
  "october", "november", "december",
)  # fmt: skip
_CLOCK = re.compile(r"(?:[\s,]+(?:at\s+)?|(?<=\d)t)(\d\d?):(\d\d)(?::(\d\d))?\s*([ap]m)?$")
_WEEKDAY = re.compile(r"^(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?\b")
_EXAMPLE = "Write it as 2024-03-31 or '2024-03-31 18:30'."


@dataclasses.dataclass(frozen=True)
class Filter:
  """What is given must all hold. `after` includes the moment at which its date starts.

  So `after="2024-03"` and `before="2024-04"` is March.
  """

  folder: str | os.PathLike | None = None  # As in the photographs' ids, or a path on the disk.
  after: Date | None = None
  before: Date | None = None
  camera: str | None = None  # Its name, or a part of it.
  station: str | None = None  # Its name.

  def __post_init__(self) -> None:
    start, end = self.period
    if start and end and start >= end:
      raise InputError(
        f"No time is both after {self.after} and before {self.before}. For a single day, name "
        "the next day as the end."
      )

  def __bool__(self) -> bool:
    return bool(self.folder or self.after or self.before or self.camera or self.station)

  @property
  def period(self) -> tuple[datetime.datetime | None, datetime.datetime | None]:
    """The first moment that is included, and the first that is not."""
    start, end = (moment(each) if each else None for each in (self.after, self.before))
    return start, end


def moment(
  date: Date, is_day_first: bool | None = None, *, needs_day: bool = False
) -> datetime.datetime:
  """Returns the start of a year, month, day or time, as a person may type it."""
  if isinstance(date, datetime.datetime):
    return date.replace(tzinfo=None)
  if isinstance(date, datetime.date):
    return datetime.datetime.combine(date, datetime.time())
  text, clock = str(date).strip().lower(), [0, 0, 0]
  if found := _CLOCK.search(text):
    text, clock = text[: found.start()], [int(part or 0) for part in found.groups()[:3]]
    if found[4] and clock[0] <= 12:
      clock[0] = clock[0] % 12 + 12 * (found[4] == "pm")
  readings = set()
  for year, month, day in _readings(text, is_day_first, needs_day):
    with contextlib.suppress(ValueError):
      readings.add(datetime.datetime(year, month, day, clock[0], clock[1], clock[2]))
  if len(readings) > 1:
    both = " or ".join(f"{d.day} {calendar.month_name[d.month]} {d.year}" for d in sorted(readings))
    raise InputError(f"The date {date!r} could be {both}. {_EXAMPLE}")
  if not readings:
    raise InputError(f"Cannot read {date!r} as a date. {_EXAMPLE}")
  return readings.pop()


def _readings(text: str, is_day_first: bool | None, needs_day: bool) -> list[tuple[int, int, int]]:
  """Returns each year, month and day that the text may mean. A year needs four digits."""
  text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text)
  text = re.sub(r"(?<=\d)(st|nd|rd|th)\b|\bof\b", "", _WEEKDAY.sub("", text))
  words = re.findall(r"\d+|[^\d\s,./:_\N{EN DASH}-]+", text)
  years = [word for word in words if word.isdecimal() and len(word) == 4]
  small = [int(word) for word in words if word.isdecimal() and len(word) <= 2]
  months = [
    number
    for word in words
    for number, name in enumerate(_MONTHS, 1)
    if len(word) >= 3 and name.startswith(word)
  ]
  parts = months + small
  if len(years) != 1 or len(months) > 1 or len(parts) > 2 or len(parts) + 1 != len(words):
    return []
  if needs_day and len(parts) < 2:
    return []
  year, month, day = int(years[0]), *[*parts, 1, 1][:2]
  is_either = len(small) == 2 and words[0] != years[0]
  both = [(year, month, day), (year, day, month)]
  if is_either and is_day_first is not None:
    return [both[is_day_first]]
  return both if is_either else both[:1]
