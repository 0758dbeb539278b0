"""Parses a marks file within a bounded memory. Its crops, which are most of it, stay on disk."""

import base64
import json
import re
from pathlib import Path
from typing import Any

from comparative_sim.errors import InputError

MAX_BYTES = 2**31  # About 50,000 marks with their crops.
# Apart from the crops. Python needs about ten times as much to hold what is parsed.
MAX_TEXT_BYTES, MAX_VALUES = 80 * 10**6, 4 * 10**6
CURE = "Correct it, or save the marks again."

_CHUNK = 2**22
_JPEG = re.compile(rb'"jpeg"\s*:\s*"(/9j/[A-Za-z0-9+/]*={0,2})"')


def load(path: Path) -> Any:
  """Returns the file's JSON, with the start and length of each crop's text for its "jpeg"."""
  try:
    return json.loads(without_crops(path))
  except OSError as error:
    raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
  except json.JSONDecodeError as error:
    raise InputError(f"{path}, line {error.lineno}: not JSON ({error.msg}). {CURE}") from error
  except UnicodeError as error:
    raise InputError(f"{path}: the encoding is not UTF-8. {CURE}") from error
  except RecursionError as error:
    raise InputError(f"{path} is nested far more deeply than a marks file is. {CURE}") from error
  except MemoryError as error:
    raise InputError(f"There is too little memory to read {path}. Free some.") from error
  except InputError:  # It is a ValueError too.
    raise
  except ValueError as error:
    raise InputError(f"{path} holds a number with thousands of digits. {CURE}") from error


def without_crops(path: Path) -> bytearray:
  """Returns the text that `load` parses, and refuses a file that is past a limit."""
  if path.stat().st_size > MAX_BYTES:
    raise _too_large(path, f"{MAX_BYTES >> 30} GB")
  text, rest, start, values = bytearray(), b"", 0, 0

  def place(crop: re.Match[bytes]) -> bytes:
    return b'"jpeg": "@%d+%d"' % (start + crop.start(1), len(crop[1]))

  with path.open("rb") as file:
    while rest := rest + (chunk := file.read(_CHUNK)):
      end = rest.rfind(b",") + 1 if chunk else len(rest)  # No crop holds a comma.
      text += (part := _JPEG.sub(place, rest[:end]))
      rest, start = rest[end:], start + end
      values += sum(map(part.count, (b",", b"[", b"{")))
      if len(text) + len(rest) > MAX_TEXT_BYTES:
        raise _too_large(path, f"{MAX_TEXT_BYTES // 10**6} MB apart from its crops")
      if values > MAX_VALUES:
        raise _too_large(path, f"{MAX_VALUES:,} values")
  return text


def is_jpeg(value: Any) -> bool:
  """A crop that was saved with escapes, or in UTF-16, is still in its place."""
  pattern = r"@\d{1,10}\+\d{1,8}|/9j/[A-Za-z0-9+/]*={0,2}"
  return isinstance(value, str) and bool(re.fullmatch(pattern, value))


def jpeg(path: Path, value: str) -> bytes:
  """Returns the crop for a value that `is_jpeg`."""
  try:
    if not value.startswith("@"):
      return base64.b64decode(value, validate=True)
    start, length = map(int, value[1:].split("+"))
    with path.open("rb") as file:
      file.seek(start)
      return base64.b64decode(file.read(length), validate=True)
  except (OSError, ValueError) as error:
    raise InputError('its "crop" is not a JPEG in Base64. Take the crop out.') from error


def _too_large(path: Path, limit: str) -> InputError:
  return InputError(
    f"{path.name} is over the limit for a marks file, which is {limit}. Export fewer categories "
    "at a time."
  )
