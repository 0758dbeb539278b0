"""Makes video clips for tests."""

import io
import struct

import av
import numpy as np
from PIL import Image, ImageDraw

SIZE = (160, 120)
ORANGE = (240, 140, 30)


def scene(box=None, size=SIZE, seed=0, colour=ORANGE):
  """Returns a fixed background, with an animal in `box`."""
  grass = np.random.default_rng(seed).integers((40, 70, 40), (70, 110, 70), (12, 16, 3), np.uint8)
  picture = Image.fromarray(grass).resize(size, Image.Resampling.BICUBIC)
  if box:
    x, y, width, height = box
    ImageDraw.Draw(picture).ellipse((x, y, x + width, y + height), colour)
  return picture


def walk(count, present=None, **keywords):
  """Yields frames. An animal crosses the picture during those that are `present`."""
  present = range(count) if present is None else present
  width, height = keywords.get("size", SIZE)
  for number in range(count):
    x = (number - present[0]) * width * 0.75 / len(present) if number in present else None
    yield scene(x is not None and (x, height / 2, width / 4, height / 5), **keywords)


def write(path, pictures, codec=None, rate=10, tags=(), options=(), matrix=None, faststart=False):
  """Writes a clip. An AVI has Motion JPEG unless `codec` says otherwise, and the rest H.264."""
  path.parent.mkdir(parents=True, exist_ok=True)
  is_avi = path.suffix.lower() == ".avi"
  codec = codec or ("mjpeg" if is_avi else "libx264")
  flags = "+faststart" * faststart + "+use_metadata_tags" * any("." in key for key in tags)
  with av.open(path, "w", options={"movflags": flags} if flags and not is_avi else {}) as container:
    container.metadata.update(tags)
    quality = {"qmax": "2"} if codec in ("mjpeg", "mpeg4") else {}
    stream = container.add_stream(codec, rate, {"threads": "1", **quality, **dict(options)})
    stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    if matrix:
      a, b, c, d = (value << 16 for value in matrix)
      stream.set_display_matrix([a, b, 0, c, d, 0, 0, 0, 1 << 30])
    for number, picture in enumerate(pictures):
      if not number:
        stream.codec_context.width, stream.codec_context.height = picture.size
      container.mux(stream.encode(av.VideoFrame.from_image(picture)))
    container.mux(stream.encode(None))
  return path


def write_jpegs(path, pictures, subsamplings):
  """Writes Motion JPEG whose frames are subsampled in different ways, as Bushnell's cameras do."""
  with av.open(path, "w") as container:
    stream = container.add_stream("mjpeg", 10, width=SIZE[0], height=SIZE[1], pix_fmt="yuvj422p")
    for number, (picture, subsampling) in enumerate(zip(pictures, subsamplings, strict=True)):
      picture.save(jpeg := io.BytesIO(), "JPEG", quality=95, subsampling=subsampling)
      packet = av.Packet(jpeg.getvalue())
      packet.stream, packet.pts, packet.dts, packet.is_keyframe = stream, number, number, True
      container.mux(packet)
  return path


def with_idit(path, text):
  """Puts the chunk in which cameras keep their time in the place of an AVI's last padding."""
  content = path.read_bytes()
  start = content.rindex(b"JUNK", 0, content.index(b"movi"))
  (size,) = struct.unpack_from("<I", content, start + 4)
  chunk = struct.pack("<4sI32s4sI", b"IDIT", 32, text.encode(), b"JUNK", size - 40)
  path.write_bytes(content[:start] + chunk + content[start + len(chunk) :])
  return path


def decoded(path):
  """Returns every frame [height, width, 3], as PyAV gives them one after another."""
  with av.open(path) as container:
    return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
