"""Video clips: what they record, and any of their frames, in memory that their length leaves alone.

Frames are numbered from 0 in the order in which they are shown, as MegaDetector numbers them.
"""

from __future__ import annotations

import contextlib
import datetime
import errno
import functools
import hashlib
import io
import math
import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from PIL import Image

from comparative_sim.photos import metadata, stamps, turns
from comparative_sim.photos.opening import Undecodable, check_size, unreadable
from comparative_sim.photos.suffixes import VIDEO_TYPES

if TYPE_CHECKING:
  import av

MAX_MINUTES = 15

# FFmpeg goes by the content, and some of its other formats name files or addresses to be opened.
_OPTIONS = {"format_whitelist": "avi,mov,matroska,mpegts", "protocol_whitelist": "file"}
_OF_CONTENT = (*metadata.OF_CONTENT, errno.EPERM, errno.ENOTSUP, errno.ENOSYS)  # To FFmpeg.
_USUAL_RATE = 25  # Frames a second of a clip that does not say.
# EXIF's orientation, by the signs of the rotating part of a display matrix.
_ORIENTATIONS = {
  (-1, 0, 0, 1): 2, (-1, 0, 0, -1): 3, (1, 0, 0, -1): 4, (0, 1, 1, 0): 5, (0, 1, -1, 0): 6,
  (0, -1, -1, 0): 7, (0, -1, 1, 0): 8,
}  # fmt: skip
# FFmpeg's numbers of those that it can convert, with BT.709 first. Any other is likely a wrong tag.
_COLOUR_SPACES = (1, 0, 2, 4, 5, 6, 7, 9)
_APPLE = "com.apple.quicktime."
_AVI_TIME = re.compile(rb"(?:IDIT|ICRD).\0\0\0([^\0]{8,64})", re.DOTALL)
_AVI_HEADER_BYTES = 2**16
_PREVIEW_SECONDS, _PREVIEW_RATE, _PREVIEW_SIDE = 30, 15, 800


class Clip(NamedTuple):
  """What is known of a clip without decoding more than its first frame. N: frames."""

  path: Path
  stored_size: tuple[int, int]
  orientation: int  # EXIF's number of the turn that makes a frame upright.
  frame_rate: float
  time: datetime.datetime | None  # Of its start, by the camera's clock.
  camera: str
  content: bytes  # A hash of the coded pictures, which neither tags nor the decoder change.
  is_cut_short: bool
  packets: np.ndarray  # [N] where each frame lies among the packets of the stream
  keyframes: np.ndarray  # The frames at which decoding can start, in order, beginning with 0.

  @property
  def size(self) -> tuple[int, int]:
    """The upright width and height."""
    return self.stored_size[::-1] if self.orientation >= 5 else self.stored_size

  @property
  def frame_count(self) -> int:
    return len(self.packets)

  @property
  def seconds(self) -> float:
    return self.frame_count / self.frame_rate


def is_clip(name: str | Path) -> bool:
  return str(name).lower().endswith(tuple(VIDEO_TYPES))


def media_type(name: str | Path) -> str:
  return VIDEO_TYPES[Path(name).suffix.lower()]


def read(path: Path) -> Clip:
  """Returns what is known of a clip. The last few are remembered until their files change.

  Raises:
    Undecodable: No frame can be decoded, or it is too long. Any other `InputError` may pass.
  """
  return _read(path, _stamp(path))


def digest(path: Path, frame: int | None) -> bytes:
  """Returns the SHA-256 of a clip's file or, for one of its frames, a hash made from that."""
  return of_frame(_file_digest(path, _stamp(path)), frame)


def of_frame(of_clip: bytes, frame: int | None) -> bytes:
  """Returns a frame's hash, given its clip's. This is part of the formats of indexes and marks."""
  return of_clip if frame is None else hashlib.sha256(b"%b frame %d" % (of_clip, frame)).digest()


def frames(clip: Clip, numbers: Iterable[int]) -> Iterator[tuple[int, av.VideoFrame]]:
  """Yields those of the numbered frames that can be decoded, in order, and decodes few others."""
  wanted = sorted({number for number in numbers if 0 <= number < clip.frame_count})
  starts = clip.keyframes[np.searchsorted(clip.keyframes, wanted, "right") - 1]
  needed: set[int] = set()
  for start, last in dict(zip(starts.tolist(), wanted, strict=True)).items():
    run = clip.packets[start : last + 1]
    needed.update(range(run.min() if start else 0, run.max() + 1))
  # A packet's time stamp goes with its frame, so it can carry the frame's number.
  number_at = {int(clip.packets[number]): number for number in wanted}
  with _opened(clip.path) as stream:
    decoder = stream.codec_context
    for place, packet in zip(range(max(needed, default=-1) + 1), _packets(stream), strict=False):
      if place not in needed:
        continue
      packet.pts = number_at.get(place, -1)
      decoder.skip_frame = "DEFAULT" if place in number_at else "NONREF"
      found = _decoded(stream, packet)
      if place + 1 not in needed:
        found += _decoded(stream, None)
        decoder.flush_buffers()
      yield from ((frame.pts, frame) for frame in found if frame.pts is not None and frame.pts >= 0)


def picture(clip: Clip, number: int) -> Image.Image:
  """Returns a frame in RGB, upright and at its full size."""
  for _, frame in frames(clip, [number]):
    return upright(clip, frame, clip.size)
  raise Undecodable(f"{clip.path} has no frame {number} that can be decoded. Replace the file.")


def upright(clip: Clip, frame: av.VideoFrame, size: tuple[int, int]) -> Image.Image:
  """Returns a decoded frame in RGB as a viewer shows it, at that size."""
  from av.video.reformatter import Interpolation

  width, height = size[::-1] if clip.orientation >= 5 else size
  # Every machine then sees the same pixels, and so chooses the same frames.
  exactly = Interpolation.AREA | Interpolation.ACCURATE_RND | Interpolation.BITEXACT
  if frame.colorspace not in _COLOUR_SPACES:
    frame.colorspace = _COLOUR_SPACES[0]
  with _translated(clip.path):
    pixels = frame.to_ndarray(
      width=width, height=height, format="rgb24", threads=1,
      interpolation=exactly | Interpolation.FULL_CHR_H_INT,
    )  # fmt: skip
  return turns.turned(Image.fromarray(pixels), clip.orientation)


def is_playable(path: Path) -> bool:
  """Tells whether nearly every browser plays the file as it is, as "video/mp4"."""
  with _opened(path) as stream:
    kind = stream.codec_context.name, str(stream.codec_context.pix_fmt).replace("j", "")
    return "mp4" in stream.container.format.name and kind == ("h264", "yuv420p")


def preview(path: Path, frame: int = 0) -> bytes:
  """Returns a small, silent WebM of a clip, or of half a minute about `frame` if it is longer.

  Browsers play neither AVI nor Motion JPEG, and not all of them play H.265.
  """
  import av

  clip = read(path)
  most = math.ceil(_PREVIEW_SECONDS * clip.frame_rate)
  first = max(min(frame - most // 2, clip.frame_count - most), 0)
  step = max(round(clip.frame_rate / _PREVIEW_RATE), 1)
  scale = min(_PREVIEW_SIDE / max(clip.size), 1)
  width, height = (max(round(side * scale / 2), 1) * 2 for side in clip.size)
  with av.open(file := io.BytesIO(), "w", format="webm") as container:
    options = {"deadline": "realtime", "cpu-used": "-12", "b": "1500k", "threads": "1"}
    rate = Fraction(clip.frame_rate / step).limit_denominator(1001)
    stream = container.add_stream("libvpx", rate, options, width=width, height=height)
    for number, decoded in frames(clip, range(first, first + most, step)):
      small = av.VideoFrame.from_ndarray(np.asarray(upright(clip, decoded, (width, height))))
      small.pts = (number - first) // step
      container.mux(stream.encode(small))
    container.mux(stream.encode(None))
  return file.getvalue()


def without_frames(path: Path) -> Undecodable:
  return Undecodable(f"{path} cannot be decoded (every frame is damaged). Replace the file.")


def _stamp(path: Path) -> tuple[int, ...]:
  """Returns what changes when the file does."""
  try:
    status = path.stat()
  except OSError as error:
    raise unreadable(path, error) from error
  return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@functools.lru_cache(1024)
def _file_digest(path: Path, stamp: tuple[int, ...]) -> bytes:
  try:
    with path.open("rb") as file:
      return hashlib.file_digest(file, "sha256").digest()
  except OSError as error:
    raise unreadable(path, error) from error


@functools.lru_cache(32)
def _read(path: Path, stamp: tuple[int, ...]) -> Clip:
  with _opened(path) as stream:
    container, tick = stream.container, float(stream.time_base or 0)
    rate = float(stream.average_rate or stream.guessed_rate or _USUAL_RATE)
    # FFmpeg shortens the duration of an AVI that is cut short, but leaves its count of ticks.
    promised = tick * (stream.frames if container.format.name == "avi" else stream.duration or 0)
    _check_length(path, tick * (stream.duration or 0))
    check_size(path, stream.codec_context.width, stream.codec_context.height)
    content, first, is_cut_short = hashlib.sha256(container.format.name.encode()), None, False
    shown: list[tuple[int, int, bool]] = []  # Each frame's time, packet, and whether it is a key.
    for place, packet in enumerate(_packets(stream)):
      content.update(packet)
      is_cut_short = packet.is_corrupt
      if not packet.is_discard:  # An edit list hides it.
        shown.append((_first(packet.pts, packet.dts, place), place, packet.is_keyframe))
      first = first or next(iter(_decoded(stream, packet)), None)
      _check_length(path, (len(shown) - 1) / rate)
    first = first or next(iter(_decoded(stream, None)), None)
    if not (first and shown):
      raise without_frames(path)
    times, packets, is_key = np.array(sorted(shown)).T
    is_cut_short |= bool(tick * np.ptp(times) + 3 / rate < promised - 0.5)
    tags = stream.metadata | container.metadata
    return Clip(
      path, (first.width, first.height), _orientation(first), rate, _time(path, tags),
      _camera(tags), content.digest(), is_cut_short, packets.copy(),
      np.union1d(0, np.flatnonzero(is_key)),
    )  # fmt: skip


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[av.VideoStream]:
  """Yields the stream of pictures."""
  import av

  # Cameras leave any bytes in their tags. Later versions of PyAV forgive that unasked.
  forgiving: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
  with (
    _translated(path),
    av.open(str(path.absolute()), container_options=_OPTIONS, **forgiving) as file,
  ):
    cover = av.stream.Disposition.attached_pic
    found = [s for s in file.streams.video if s.codec_context and not s.disposition & cover]
    if not found:
      raise Undecodable(f"{path} holds no pictures of a known kind. Save it as MP4.")
    stream = max(found, key=lambda each: each.codec_context.width * each.codec_context.height)
    stream.codec_context.thread_count = 1  # Each core has a clip of its own.
    yield stream


@contextlib.contextmanager
def _translated(path: Path) -> Iterator[None]:
  """Makes an `InputError` of any failure of FFmpeg or the disk."""
  import av

  try:
    yield
  except (av.FFmpegError, OSError, MemoryError) as error:
    if _is_passing(error):
      raise unreadable(path, error) from error
    raise Undecodable(
      f"{path} cannot be decoded (it is no video, or lacks its table of contents, as when a "
      "recording is broken off). Replace the file."
    ) from error


def _packets(stream: av.VideoStream) -> Iterator[av.Packet]:
  """Yields the packets that hold a picture, as far as the file can be understood."""
  import av

  container = cast(av.container.InputContainer, stream.container)
  try:
    yield from (packet for packet in container.demux(stream) if packet.size)
  except av.FFmpegError as error:
    if _is_passing(error):
      raise


def _decoded(stream: av.VideoStream, packet: av.Packet | None) -> list[av.VideoFrame]:
  """Returns the frames that a packet completes, which are none if it is damaged."""
  import av

  try:
    return stream.codec_context.decode(packet)
  except av.FFmpegError as error:
    if isinstance(error, MemoryError):
      raise
    return []


def _is_passing(error: Exception) -> bool:
  """Tells whether the machine is at fault."""
  is_of_disk = isinstance(error, OSError) and error.errno not in _OF_CONTENT
  return is_of_disk or isinstance(error, MemoryError)


def _check_length(path: Path, seconds: float) -> None:
  if seconds > 60 * MAX_MINUTES + 1:
    raise Undecodable(
      f"{path} is longer than {MAX_MINUTES} minutes, which is the limit. Cut it into shorter clips."
    )


def _first(*values: int | None) -> int:
  return next(value for value in values if value is not None)


def _orientation(frame: av.VideoFrame) -> int:
  """`frame.rotation` would take a mirrored clip for one that is upside down."""
  if (found := frame.side_data.get("DISPLAYMATRIX")) is None:
    return 1
  matrix = np.frombuffer(found, np.int32)[[0, 1, 3, 4]].astype(float)
  return _ORIENTATIONS.get(tuple(np.round(matrix / (np.abs(matrix).max() or 1))), 1)


def _time(path: Path, tags: dict[str, str]) -> datetime.datetime | None:
  """QuickTime's time is meant to be UTC, but cameras store their own, so it is not converted."""
  texts = [tags.get(key, "") for key in (f"{_APPLE}creationdate", "creation_time", "date")]
  with path.open("rb") as file:
    if (head := file.read(_AVI_HEADER_BYTES)).startswith(b"RIFF"):  # FFmpeg drops most spellings.
      texts += [each.decode("latin-1").strip() for each in _AVI_TIME.findall(head)]
  return next(filter(None, map(stamps.parse, texts)), None)


def _camera(tags: dict[str, str]) -> str:
  make, model = (tags.get(_APPLE + key) or tags.get(key, "") for key in ("make", "model"))
  return metadata.camera_name(make.strip(), model.strip())
