"""Times as cameras and phones write them, which is not always as EXIF prescribes."""

import contextlib
import datetime
import re

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
# Phones follow their owner's language, and put some of these before the hour.
_AFTERNOON = re.compile(r"(?<![a-z])p\.? ?m\b|\u4e0b\u5348|\u5348\u5f8c|\uc624\ud6c4")
_MORNING = re.compile(r"(?<![a-z])a\.? ?m\b|\u4e0a\u5348|\u5348\u524d|\uc624\uc804")
_CLOCK = r"(?P<H>\d\d?)[:.\-_] ?(?P<M>\d\d?)(?:[:.\-_] ?(?P<S>\d\d?))?(?!\d)"
_YEAR_LAST = rf"\D(?P<y>\d{{4}})\D+{_CLOCK}"
_FORMS = [
  re.compile(form)
  for form in (
    rf"(?P<y>\d{{4}})\D ?(?P<m>\d\d?)\D ?(?P<d>\d\d?)\D+{_CLOCK}",
    r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)\D?(?P<H>\d\d):?(?P<M>\d\d):?(?P<S>\d\d)",
    rf"[a-z]{{3}} +(?P<m>[a-z]{{3}}) +(?P<d>\d\d?) +{_CLOCK} +(?P<y>\d{{4}})",
    rf"(?P<d>\d\d?)\D(?P<m>\d\d?){_YEAR_LAST}",
    rf"(?P<m>\d\d?)\D(?P<d>\d\d?){_YEAR_LAST}",
  )
]
# What programs write for "unknown". The last is a constant in many Android phones.
_PLACEHOLDERS = {
  *(datetime.datetime(year, 1, 1) for year in (1900, 1904, 1970, 1980, 2000, 2001)),
  datetime.datetime(2002, 12, 8, 12),
}
_YEARS = range(1900, 2200)  # A wrong year within these can still be shifted.


def parse(text: str) -> datetime.datetime | None:
  """Returns the time on the camera's clock, or None if it is blank, absurd or ambiguous."""
  text, readings = text.strip().lower(), set()
  for match in filter(None, (form.match(text) for form in _FORMS)):
    with contextlib.suppress(ValueError):
      year, day, hour, minute, second = (int(match[key] or 0) for key in "ydHMS")
      month = int(match["m"]) if match["m"].isdecimal() else _MONTHS.index(match["m"]) + 1
      if hour <= 12 and ((is_late := _AFTERNOON.search(text)) or _MORNING.search(text)):
        hour = hour % 12 + 12 * bool(is_late)
      hour = 0 if hour == 24 else hour  # Some phones count the hours from 1 to 24.
      readings.add(datetime.datetime(year, month, day, hour, minute, second))
  time = readings.pop() if len(readings) == 1 else None
  return time if time and time.year in _YEARS and time not in _PLACEHOLDERS else None
