"""Counts how many people are kept out of exports, and how many other frames go with them.

  python experiments/people_benchmark.py DATA/nyu test panama.index work

The index is of a camera trap's frames with no people. Each person of NYU's `train` or `test` rooms
who stands at least 170 pixels tall is pasted into one of its frames, beside whatever that holds.
Those are described as whole photographs only, so that no crop has to find the person.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

import comparative_sim
from comparative_sim.export import people

_HEIGHTS = (0.3, 0.45, 0.65)  # As shares of the frame's.


def cutouts(nyu: Path, split: str) -> Iterator[Image.Image]:
  person = (nyu / "names.txt").read_text().splitlines().index("person")
  for stem in (nyu / f"{split}.txt").read_text().split():
    regions = ndimage.label(np.asarray(Image.open(nyu / f"labels/{stem}.png")) == person)[0]
    for number, (down, across) in enumerate(ndimage.find_objects(regions), 1):
      height, width = regions[down, across].shape
      if height >= 170 and height > 1.3 * width:
        room = Image.open(nyu / f"images/{stem}.jpg")
        room.putalpha(Image.fromarray(regions == number))
        yield room.crop((across.start, down.start, across.stop, down.stop))


def pasted(frame: Image.Image, person: Image.Image, number: int) -> Image.Image:
  person = ImageOps.contain(person, (frame.width, int(frame.height * _HEIGHTS[number % 3])))
  is_infrared = np.asarray(frame).std(2).mean() < 4
  x = int((frame.width - person.width) * (0.05, 0.95)[number % 2])
  place = (x, int(0.9 * frame.height) - person.height)
  frame.paste(person.convert("L" if is_infrared else "RGB"), place, person)
  return frame


def main() -> None:
  parser = argparse.ArgumentParser(description=__doc__)
  for name in ("nyu", "split", "index", "work"):
    parser.add_argument(name, type=str if name == "split" else Path)
  args = parser.parse_args()
  trap = comparative_sim.Index(args.index)
  frames = [photo.path for _, photo in trap.photos(0, len(trap))]
  (folder := args.work / "photos").mkdir(parents=True)
  random = np.random.default_rng(0)
  for number, person in enumerate(cutouts(args.nyu, args.split)):
    frame = Image.open(frames[random.integers(len(frames))]).convert("RGB")
    pasted(frame, person, number).save(folder / f"{number}.jpg", quality=92)
  mixed = comparative_sim.Index.build(folder, args.work / "people.index", preset="whole")
  for name, index in (("With a person", mixed), ("Without", trap)):
    print(f"{name}: {len(people.shown(index))} of {len(index)} frames are left out.")


if __name__ == "__main__":
  main()
