"""Takes all but the pixels out of a JPEG or PNG file, without compressing it again.

Only what a decoder needs is copied, so a kind of metadata that we have never seen goes too.
"""

import re
from collections.abc import Iterator

_JPEG, _JPEG_END, _PNG = b"\xff\xd8", b"\xff\xd9", b"\x89PNG\r\n\x1a\n"
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")  # The others may occur within a scan.
_START_OF_SCAN, _JFIF, _ADOBE = 0xDA, 0xE0, 0xEE
_OF_PIXELS = (*range(0xC0, 0xD0), *range(0xDB, 0xE0))  # The frame's size, and the tables.
_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")


def stripped(content: bytes) -> bytes:
  """Returns the file of the same pixels. Content of any other kind comes back as it is."""
  if content.startswith(_JPEG):
    return b"".join([_JPEG, *_segments(content)])
  if content.startswith(_PNG):
    return b"".join([_PNG, *_chunks(content)])
  return content


def _segments(content: bytes) -> Iterator[bytes]:
  """Stops at the first picture's end, after which cameras put previews, clips and logs."""
  marker = _MARKER.search(content, len(_JPEG))
  while marker and marker[0] != _JPEG_END:
    kind, start = marker[0][1], marker.start()
    end = start + 2 + int.from_bytes(content[start + 2 : start + 4])
    body, marker = content[start + 4 : end], _MARKER.search(content, end)
    if kind == _START_OF_SCAN:
      yield content[start : marker and marker.start()]
    elif kind in _OF_PIXELS:
      yield content[start:end]
    # These two say how the colours are coded. The first may go on with a thumbnail.
    elif kind == _JFIF and body.startswith(b"JFIF\0") and len(body) >= 14:
      yield b"\xff\xe0\x00\x10" + body[:12] + b"\0\0"
    elif kind == _ADOBE and body.startswith(b"Adobe") and len(body) >= 12:
      yield b"\xff\xee\x00\x0e" + body[:12]
  if marker:
    yield _JPEG_END


def _chunks(content: bytes) -> Iterator[bytes]:
  start, kind = len(_PNG), b""
  while start < len(content) and kind != b"IEND":
    kind = content[start + 4 : start + 8]
    end = start + 12 + int.from_bytes(content[start : start + 4])
    if kind in _CHUNKS:
      yield content[start:end]
    start = end
