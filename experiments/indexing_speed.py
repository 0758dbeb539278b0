"""Times `Index.build` against the same two networks in PyTorch.

  python experiments/indexing_speed.py --data=PHOTOS --torch_python=TORCH_ENV/bin/python

TORCH_ENV is any environment with torch, transformers, Pillow and SciPy. Both sides start from the
files, and are timed after a warm-up that loads and compiles. Ours also chooses boxes and writes the
index; PyTorch only runs the networks. PyTorch is tried with several ways to use the cores, and its
best is the one compared. Each figure is the best of the rounds, in which the two sides take turns.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

Times = dict[str, list[float]]  # Seconds and core-seconds a photograph, by setting.


def timed(work: Callable[[], object], count: int) -> list[float]:
  wall, cpu = time.perf_counter(), time.process_time()
  work()
  return [(time.perf_counter() - wall) / count, (time.process_time() - cpu) / count]


def ours(paths: Sequence[Path]) -> Times:
  from comparative_sim.search.session import Index

  def build(chosen: Sequence[Path], preset: str) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
      os.environ["COMPARATIVE_SIM_CACHE"] = f"{folder}/cache"  # No pass is ever reused.
      (photos := Path(folder, "photos")).mkdir()
      for path in chosen:
        shutil.copy(path, photos)
      return timed(lambda: Index.build(photos, Path(folder, "index"), preset=preset), len(chosen))

  times = {}
  for preset in ("default", "quick"):
    build(paths[:1], preset)
    times[preset] = build(paths, preset)
  return times


def theirs(paths: Sequence[Path]) -> Times:
  import torch
  import transformers

  transformers.logging.disable_progress_bar()
  owl, dino = "google/owlvit-base-patch32", "facebook/dinov2-small"
  detector = transformers.OwlViTForObjectDetection.from_pretrained(owl).eval()
  encoder = transformers.Dinov2Model.from_pretrained(dino).eval()

  def pixels(images: Sequence[Image.Image], size: tuple[int, int]) -> torch.Tensor:
    batch = np.stack([image.resize(size, Image.Resampling.BICUBIC) for image in images])
    return (torch.from_numpy(batch).permute(0, 3, 1, 2).contiguous() - 120.0) / 64

  @torch.inference_mode()
  def describe(batch: Sequence[Path]) -> None:
    images = [Image.open(path) for path in batch]
    for image in images:
      image.draft("RGB", (768, 768))
    images = [image.convert("RGB") for image in images]
    grid = detector.image_embedder(pixels(images, (768, 768)))[0]
    tokens = grid.flatten(1, 2)
    detector.box_predictor(tokens, grid), detector.class_predictor(tokens)
    encoder(pixels(images, (448, 336)))

  def run(workers: int, threads: int, size: int, chosen: Sequence[Path]) -> None:
    with ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=[threads]) as pool:
      list(pool.map(describe, [chosen[n : n + size] for n in range(0, len(chosen), size)]))

  cores = torch.get_num_threads()
  run(1, cores, 1, paths[:1])
  return {
    f"PyTorch, {workers} x {threads} threads, batch {size}": timed(
      partial(run, workers, threads, size, paths), len(paths)
    )
    for workers, threads, size in [(1, cores, 1), (1, cores, 4), (cores, 1, 1)]
  }


def main() -> None:
  parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
  parser.add_argument("--data", type=Path, required=True, help="A folder of JPEG photographs.")
  parser.add_argument("--torch_python", required=True, help="A Python that has transformers.")
  parser.add_argument("--count", type=int, default=12, help="Photographs to time.")
  parser.add_argument("--rounds", type=int, default=2)
  parser.add_argument("--torch_side", action="store_true", help=argparse.SUPPRESS)
  args = parser.parse_args()
  found = [path for path in args.data.iterdir() if path.suffix.lower() in (".jpg", ".jpeg")]
  paths = sorted(found)[: args.count]
  if args.torch_side:
    print(json.dumps(theirs(paths)))
    return
  command = [args.torch_python, __file__, *sys.argv[1:], "--torch_side"]
  rounds = [ours(paths) | json.loads(subprocess.check_output(command)) for _ in range(args.rounds)]
  best = {name: np.min([times[name] for times in rounds], 0) for name in rounds[0]}
  peer = np.min([times for name, times in best.items() if name.startswith("PyTorch")], 0)
  print(f"| {len(paths)} photographs | Seconds each | Core-seconds each |\n| --- | --- | --- |")
  for name, (wall, cpu) in best.items():
    print(f"| {name} | {wall:.2f} | {cpu:.2f} |")
  for name, (wall, cpu) in {
    "Speed of default against PyTorch's best": peer / best["default"],
    "Speed of quick against default": best["default"] / best["quick"],
  }.items():
    print(f"| {name} | {wall:.2f} x | {cpu:.2f} x |")


if __name__ == "__main__":
  main()
