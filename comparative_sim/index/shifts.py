"""Clock shifts: what is added to the times of a camera whose clock was wrong."""

import re
from typing import NamedTuple

import numpy as np

from comparative_sim.errors import InputError
from comparative_sim.index import filters

_MONTHS = {"y": 12, "yr": 12, "year": 12, "mo": 1, "mon": 1, "month": 1}
_SECONDS = {
  "w": 604800, "wk": 604800, "week": 604800, "d": 86400, "day": 86400, "h": 3600, "hr": 3600,
  "hour": 3600, "m": 60, "min": 60, "minute": 60, "s": 1, "sec": 1, "second": 1,
}  # fmt: skip
_TERM = re.compile(
  r"(?:[\s,]|and\b)*([-+]?)\s*(?:(\d+):([0-5]\d)(?::([0-5]\d))?|(\d+(?:[.,]\d\d?)?)\s*([a-z]+)\.?)"
)
_ARROW = re.compile(r"-+>|=>|\u2192|\bto\b|\bis\b|=")
_MOST_YEARS = 200


class ClockShift(NamedTuple):
  """Months by the calendar, and then seconds."""

  months: int = 0
  seconds: int = 0

  def applied(self, times: np.ndarray) -> np.ndarray:
    months = times.astype("M8[M]")
    start = (months + np.timedelta64(self.months, "M")).astype("M8[s]")
    return start + (times - months) + np.timedelta64(self.seconds, "s")


def parse(text: str) -> ClockShift | None:
  """Reads "+7 years -1h", "-1:30" or "SHOWN -> TRUE". No shift at all is None."""
  plain = re.sub(r"[\u2212\u2013]", "-", text.strip().lower())
  if len(times := _ARROW.split(plain)) == 2:
    shown, true = (filters.moment(each.strip(), needs_day=True) for each in times)
    found: ClockShift | None = ClockShift(0, int((true - shown).total_seconds()))
  elif re.fullmatch(r"[-+]?0+([.,]0+)?", plain):
    return None
  else:
    found = _sum(_spelled_out(plain))
  if not found or abs(found.months / 12) + abs(found.seconds / 3.2e7) > _MOST_YEARS:
    raise InputError(
      f"cannot read {text!r} as a clock_shift. Write what is to be added, with its units, as in "
      "'+7 years -1 hour' or '-1:30'. Or write a time that the camera showed and the true one, "
      "as in '2017-01-05 03:00 -> 2024-03-10 21:00'."
    )
  return found if any(found) else None


def _spelled_out(text: str) -> str:
  """Rewrites exiftool's and camtrapR's "+7:0:0 1:00:00", and ISO's "P7YT1H"."""
  if match := re.fullmatch(r"([-+]?) ?(\d+):(\d+):(\d+) (\d+):(\d+):(\d+)", text):
    return "{}{}y {}mo {}d {}h {}min {}s".format(*match.groups())
  if match := re.fullmatch(r"([-+]?)p((?:\d+[ymwd])*)(?:t((?:\d+[hms])+))?", text):
    return match[1] + match[2].replace("m", "mo") + (match[3] or "").replace("m", "min")
  return text


def _sum(text: str) -> ClockShift | None:
  """A sign holds until the next one, so "-1h 30min" is 90 minutes back."""
  if re.fullmatch(r"-\d+ days?, [\d:]+", text):  # Python means only the days to be negative.
    return None
  months, seconds, sign, end, units = 0.0, 0.0, 1, 0, []
  while match := _TERM.match(text, end):
    sign, end = {"-": -1, "+": 1}.get(match[1], sign), match.end()
    if match[2]:
      seconds += sign * (int(match[2]) * 3600 + int(match[3]) * 60 + int(match[4] or 0))
      continue
    unit = match[6].removesuffix("s") if len(match[6]) > 2 else match[6]
    may_be_months = unit == "m" and "h" not in units and re.search(r"\d\s*[ydw]", text)
    if may_be_months or unit not in _MONTHS | _SECONDS:
      return None
    units.append(unit[0])
    amount = sign * float(match[5].replace(",", "."))
    months += amount * _MONTHS.get(unit, 0)
    seconds += amount * _SECONDS.get(unit, 0)
  is_whole = text and end == len(text) and months.is_integer()
  return ClockShift(int(months), round(seconds)) if is_whole else None
