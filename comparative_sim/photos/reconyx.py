"""The maker notes of Reconyx's traps. Some record their make, serial and time nowhere else."""

import struct
from typing import NamedTuple


class Note(NamedTuple):
  serial: str
  time: str  # As EXIF writes it. It may be absurd.


class _Layout(NamedTuple):
  serial: slice
  is_wide: bool  # The serial is in UTF-16.
  time: int
  fields: str  # For `struct`: the second, minute, hour, day, month and year.
  is_month_first: bool = False


_HYPERFIRE = _Layout(slice(42, 72), True, 22, "6H", True)
_LAYOUTS = {
  b"\x01\xf1": _HYPERFIRE,
  b"\xf1\x01": _HYPERFIRE,
  b"RECONYXUF\0": _Layout(slice(0x4B, 0x5A), False, 0x3B, "5BH"),  # UltraFire
  b"RECONYXH2\0": _Layout(slice(0x7E, 0x9C), True, 0x3E, "6H"),  # HyperFire 2
  b"RECONYXMF\0": _Layout(slice(0x8C, 0xAA), True, 0x4E, "6H", True),  # MicroFire
  b"RECONYXHF4K\0": _Layout(slice(0x84, 0x93), False, 0x2F, "5BH"),  # HyperFire 4K
}


def read(note: bytes, make: str) -> Note | None:
  """Returns what a maker note says, or None if it is not Reconyx's."""
  layout = next((each for start, each in _LAYOUTS.items() if note.startswith(start)), None)
  is_of_another = layout is _HYPERFIRE and make and "reconyx" not in make.lower()
  if not layout or is_of_another:  # Two bytes are weak evidence.
    return None
  note = note.ljust(layout.serial.stop, b"\0")
  serial = note[layout.serial]
  encoding = ("utf-16-le" if serial[0] else "utf-16-be") if layout.is_wide else "ascii"
  readings = (struct.unpack_from(order + layout.fields, note, layout.time) for order in "<>")
  second, minute, hour, day, month, year = min(readings, key=lambda each: sum(each[:5]))
  if layout.is_month_first:
    day, month = month, day
  time = f"{year}:{month}:{day} {hour}:{minute}:{second}"
  return Note(serial.decode(encoding, "replace").partition("\0")[0], time)
