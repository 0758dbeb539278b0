"""Measures what a video clip costs to index, beside five stills and plain decoding.

  python experiments/clip_speed.py --burst=A.JPG,B.JPG,C.JPG,D.JPG,E.JPG --workdir=runs/clips

The five frames of a trap's burst are enlarged to 1920 x 1080. They are the stills, and each is two
seconds of a clip at 30 frames a second, with a sensor's noise. Times are processor seconds, the
least of `--repeats`, once the networks are compiled. Memory is the peak of a process that reads and
samples one clip, which is the only work that depends on the clip's length. It needs Linux.
"""

import argparse
import functools
import itertools
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import av
import numpy as np
from PIL import ExifTags, Image

SIZE, RATE, SECONDS = (1920, 1080), 30, 10
_H264 = {"preset": "veryfast", "b": "8M"}
KINDS = {
  "Motion JPEG.avi": ("mjpeg", "yuvj420p", {"qmin": "5", "qmax": "5"}),
  "H.264, a keyframe a second.mp4": ("libx264", "yuv420p", _H264 | {"g": "30", "bf": "0"}),
  "H.264, two keyframes.mp4": ("libx264", "yuv420p", _H264 | {"g": "250", "sc_threshold": "0"}),
}


def write_stills(folder: Path, pictures: Sequence[Image.Image]) -> None:
  folder.mkdir(parents=True, exist_ok=True)
  for number, picture in enumerate(pictures):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: f"2024:03:10 21:00:0{number}"}
    picture.save(folder / f"{number}.jpg", quality=90, exif=exif)


def write_clip(path: Path, pictures: Sequence[Image.Image]) -> None:
  codec, layout, options = KINDS[path.name]
  noise = np.random.default_rng(0).integers(-2, 3, (7, SIZE[1], SIZE[0], 1), np.int16)
  path.parent.mkdir(parents=True, exist_ok=True)
  with av.open(path, "w") as file:
    stream = file.add_stream(codec, RATE, options, width=SIZE[0], height=SIZE[1], pix_fmt=layout)
    for picture in pictures:
      noisy = np.clip(np.asarray(picture) + noise, 0, 255).astype(np.uint8)
      frames = [av.VideoFrame.from_ndarray(each).reformat(format=layout) for each in noisy]
      for frame in itertools.islice(itertools.cycle(frames), RATE * SECONDS // len(pictures)):
        frame.pts = None
        file.mux(stream.encode(frame))
    file.mux(stream.encode(None))


def write_repeated(path: Path, short: Path, times: int) -> None:
  with av.open(path, "w") as file, av.open(short) as first:
    stream = file.add_stream_from_template(first.streams.video[0])
    for turn in range(times):
      with av.open(short) as source:
        for packet in filter(lambda each: each.size, source.demux(video=0)):
          shift = int(turn * SECONDS / packet.time_base)
          packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
          file.mux(packet)


def decode(path: Path) -> None:
  with av.open(path) as file:
    file.streams.video[0].codec_context.thread_count = 1
    for _ in file.decode(video=0):
      pass


def index(photos: Path, preset: str) -> Callable[[], None]:
  """Returns a function that adds `photos` to an index whose networks are loaded already."""
  from comparative_sim.features.networks import Networks
  from comparative_sim.index import indexing

  def run() -> None:
    shutil.rmtree(folder := photos.with_suffix(".index"), ignore_errors=True)
    for path in photos.iterdir():
      path.touch()  # So that nothing is remembered of it.
    indexing.update(folder, photos, preset)

  if not hasattr(Networks.create, "cache_info"):
    Networks.create = functools.cache(Networks.create)
  return run


def seconds(work: Callable[[], None], repeats: int) -> float:
  def once() -> float:
    start = time.process_time()
    work()
    return time.process_time() - start

  return min(once() for _ in range(repeats))


def sample(path: Path) -> None:
  from comparative_sim.index import sampling
  from comparative_sim.photos import videos

  videos.digest(path, None)
  sampling.choose(videos.read(path))
  # `getrusage` would count the parent's peak too.
  print(int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) // 1024)


def main() -> None:
  parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
  parser.add_argument("--burst", type=lambda text: text.split(","))
  parser.add_argument("--workdir", type=Path)
  parser.add_argument("--preset", default="default")
  parser.add_argument("--repeats", type=int, default=3)
  parser.add_argument("--minutes", type=int, default=5, help="The length of the long clip.")
  parser.add_argument("--sample", type=Path, help=argparse.SUPPRESS)
  args = parser.parse_args()
  if args.sample:
    return sample(args.sample)
  pictures = [Image.open(each).convert("RGB").resize(SIZE) for each in args.burst]
  write_stills(args.workdir / "stills", pictures)
  paths = [args.workdir / f"clip{number}" / name for number, name in enumerate(KINDS)]
  for path in itertools.filterfalse(Path.exists, paths):
    write_clip(path, pictures)

  write_repeated(long := args.workdir / "long.mp4", paths[1], 60 * args.minutes // SECONDS)
  for name, path in ((f"{SECONDS} s", paths[1]), (f"{args.minutes} min", long)):
    peak = subprocess.check_output([sys.executable, __file__, f"--sample={path}"], text=True)
    print(f"Sampling {name}: {peak.strip()} MB", flush=True)
  long.unlink()

  stills = seconds(index(args.workdir / "stills", args.preset), args.repeats + 1)
  print("| Clip | Indexing it | Five stills | Decoding it |\n| --- | --- | --- | --- |")
  for path in paths:
    own = seconds(index(path.parent, args.preset), args.repeats)
    plain = seconds(functools.partial(decode, path), args.repeats)
    print(f"| {path.stem} | {own:.2f} | {stills:.2f} | {plain:.2f} |", flush=True)


if __name__ == "__main__":
  main()
