"""Times `index` on a camera trap's JPEGs, beside an earlier release and plain SigLIP 2.

  python experiments/trap_speed.py --data=TRAPS/panama --baseline_python=OLD/bin/python

Each is timed on the frames as they are, and on the same frames enlarged to 12 megapixels. Each runs
in a process of its own, after a warm-up in which its networks are loaded and compiled. The earlier
release spends the same on every frame, so it is timed on an even sample of them.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

Row = dict[str, float]

_LARGE = (4000, 3000)
_WARM_UP = 7  # Frames, which make batches of 4, 2 and 1.


def timed(work: Callable[[], object], count: int) -> Row:
  wall, processor = time.perf_counter(), time.process_time()
  work()
  return {
    "wall": (time.perf_counter() - wall) / count,
    "processor": (time.process_time() - processor) / count,
  }


def frames(folder: Path) -> list[Path]:
  return sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))


def copied(paths: Sequence[Path], source: Path, target: Path, is_enlarged: bool = False) -> Path:
  def copy(path: Path) -> None:
    (new := target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
    if not is_enlarged:
      shutil.copyfile(path, new)
      return
    with Image.open(path) as image:
      image.resize(_LARGE).save(new, quality=92, exif=image.info.get("exif", b""))

  with ThreadPoolExecutor(os.cpu_count()) as pool:
    list(pool.map(copy, paths))
  return target


def disk(index: Path) -> int:
  return sum(path.stat().st_size for path in index.rglob("*") if path.is_file())


def indexing(data: Path, work: Path, is_baseline: bool) -> Row:
  """The disk for a frame leaves out what an index of one frame takes."""
  import comparative_sim as cs

  paths = frames(data)
  cs.Index.build(copied(paths[:1], data, work / "one"), work / "one.index")
  for preset in ["default"] if is_baseline else ["boxes", "default"]:
    cs.Index.build(copied(paths[:_WARM_UP], data, work / "few"), work / preset, preset=preset)
  passes = {} if is_baseline else remember_passes()
  row = timed(lambda: cs.Index.build(data, work / "index"), len(paths))
  row["disk"] = (disk(work / "index") - disk(work / "one.index")) / (len(paths) - 1)
  if not is_baseline:  # The second time, the networks' results are looked up.
    rest = timed(lambda: cs.Index.build(data, work / "again"), len(paths))
    row |= {
      "networks": 1 - rest["processor"] / row["processor"],
      "passes": len(passes) / len(paths),
    }
  return row


def remember_passes() -> dict[Any, Any]:
  """Makes each network keep what it gives for each picture, and returns where."""
  from comparative_sim.features import devices

  each, known = devices.each, {}

  def remembering(tower: Any, images: Sequence[np.ndarray], patch: int) -> list[Any]:
    keys = [(patch, hash(image.tobytes())) for image in images]
    if not all(key in known for key in keys):
      known.update(zip(keys, each(tower, images, patch), strict=True))
    return [known[key] for key in keys]

  devices.each = remembering
  return known


def plain_siglip(data: Path) -> Row:
  """Decodes each frame at the least size that will do, and stores nothing."""
  from comparative_sim.configs import index as presets

  from comparative_sim.features import devices, siglip
  from comparative_sim.photos import parallel

  model = siglip.fetch(presets.MODELS["siglip"])

  def embed(paths: Sequence[Path]) -> np.ndarray:
    tower, squares = devices.placed(siglip.load_image_tower, model), []
    for path in paths:
      with Image.open(path) as image:
        image.draft(None, size := (tower.side, tower.side))
        squares.append(np.asarray(image.convert("RGB").resize(size)))
    return siglip.embed_images(tower, np.stack(squares))

  paths, size = frames(data), devices.batch_size()
  batches = [paths[start : start + size] for start in range(0, len(paths), size)]
  embed(batches[0]), embed(batches[-1])
  return timed(lambda: list(parallel.imap(embed, batches)), len(paths))


def elsewhere(python: str, side: str, data: Path) -> Row:
  # An earlier release must not find this one's source, on the path or in the current folder.
  environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH" or side != "baseline"}
  command = [python, "-P", __file__, f"--side={side}", f"--data={data}"]
  return json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])


def report(title: str, rows: dict[str, Row]) -> None:
  heads = ["ms a frame", "Speed", "Processor ms", "Speed", "KB a frame", "Peak GB", "Networks"]
  print(f"| {' | '.join([title, *heads, 'Network passes'])} |\n{'| --- ' * 9}|")
  first = next(iter(rows.values()))
  for name, row in rows.items():
    cells = [name]
    for clock in ("wall", "processor"):
      cells += [f"{1e3 * row[clock]:.0f}", f"{first[clock] / row[clock]:.1f} x"]
    for key, unit, form in (
      ("disk", 1e3, ".1f"),
      ("memory", 1e9, ".1f"),
      ("networks", 1, ".0%"),
      ("passes", 1, ".2f"),
    ):
      cells.append(format(row[key] / unit, form) if key in row else "")
    print(f"| {' | '.join(cells)} |")
  print(flush=True)


def main() -> None:
  parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
  parser.add_argument("--data", type=Path, required=True, help="A folder of a trap's JPEGs.")
  parser.add_argument("--baseline_python", help="A Python that has an earlier release.")
  parser.add_argument("--count", type=int, help="Take only the first frames, by name.")
  parser.add_argument("--baseline_count", type=int, default=32, help="The size of its sample.")
  parser.add_argument("--sizes", nargs="+", choices=["own", "large"], default=["own", "large"])
  parser.add_argument("--side", help=argparse.SUPPRESS)
  args = parser.parse_args()
  with tempfile.TemporaryDirectory() as folder:
    work = Path(folder)
    if args.side:
      is_baseline = args.side == "baseline"
      row = (
        plain_siglip(args.data) if args.side == "plain" else indexing(args.data, work, is_baseline)
      )
      unit = 1 if sys.platform == "darwin" else 1024
      print(json.dumps(row | {"memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit}))
      return
    for size in args.sizes:
      data = copied(frames(args.data)[: args.count], args.data, work / size, size == "large")
      paths, rows = frames(data), {}
      if args.baseline_python:
        sample = paths[:: max(len(paths) // args.baseline_count, 1)][: args.baseline_count]
        sampled = copied(sample, data, work / f"{size} sample")
        rows["The earlier release"] = elsewhere(args.baseline_python, "baseline", sampled)
      rows["Plain SigLIP 2"] = elsewhere(sys.executable, "plain", data)
      rows["The default preset"] = elsewhere(sys.executable, "own", data)
      report(f"{len(paths)} frames" + (" of 12 megapixels" if size == "large" else ""), rows)


if __name__ == "__main__":
  main()
