"""Times each image tower, indexing and `fit` on the device that JAX has, beside other runtimes.

  python experiments/indexing_speed.py --workdir=runs/speed [--data=PHOTOS] [--random]
      [--peer_python=ENV/bin/python] [--baseline=CHECKOUT]

ENV has torch and transformers, and may have onnx, onnxruntime and openvino. CHECKOUT is the source
of an earlier release, whose default preset is timed too. `--random` makes weights of the right
shapes, so that no hub is needed. It needs the `test` extra.

Every runtime starts from the same pixels, in the same batches, after a warm-up. Each is tried with
one caller on all cores and with a caller for each core, and at each precision that the processor
has. Its figure is the best of those that agree with JAX's float32 on the CPU. The exit status is 1
if JAX's own results on the device do not.
"""

import argparse
import functools
import importlib.util
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

Run = Callable[[np.ndarray], np.ndarray]  # uint8 pixels [B, height, width, 3] -> vectors [..., D]
Row = dict[str, Any]

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
_LEAST_COSINE = 0.999  # The median over a tower's vectors.
_LEAST_CORRELATION = 0.99  # Of `fit`'s scores.
_LARGE = (4000, 3000)


class Tower(NamedTuple):
  name: str
  family: str
  size: tuple[int, int]
  patch: int
  width: int

  @property
  def patches(self) -> int:
    return self.size[0] * self.size[1] // self.patch**2

  @property
  def gigaflop(self) -> float:
    """In the products of its twelve blocks and its patch embedding, without padding."""
    tokens = self.patches + (self.family != "siglip")
    block = 24 * self.width + 4 * tokens
    return tokens * self.width * (12 * block + 6 * self.patch**2) / 1e9


TOWERS = (
  Tower("OWL-ViT, 768 x 768", "owlvit", (768, 768), 32, 768),
  Tower("SigLIP 2, 224 x 224", "siglip", (224, 224), 16, 768),
  Tower("DINOv2, 224 x 224", "dinov2", (224, 224), 14, 384),
  Tower("DINOv2, 448 x 336", "dinov2", (448, 336), 14, 384),
)


def seconds_each(work: Callable[[], object], callers: int, seconds: float) -> float:
  """Returns the seconds for each call, with so many threads calling for about that long."""
  start = time.perf_counter()

  def rate(_: int) -> float:
    calls = 0
    while not calls or time.perf_counter() - start < seconds:
      work()
      calls += 1
    return calls / (time.perf_counter() - start)

  with ThreadPoolExecutor(callers) as pool:
    return 1 / sum(pool.map(rate, range(callers)))


def measured(run: Run, callers: Sequence[int], number: int, args: argparse.Namespace) -> Row:
  """Returns the seconds for each picture of a tower's batch, and the agreement with the CPU's."""
  pixels = np.load(args.workdir / f"pixels{number}.npy")
  found, expected = run(pixels), np.load(args.workdir / f"expected{number}.npy")
  lengths = np.linalg.norm(found, axis=-1) * np.linalg.norm(expected, axis=-1)
  seconds = min(seconds_each(lambda: run(pixels), count, args.seconds) for count in callers)
  cosine = np.median((found * expected).sum(-1) / lengths)
  return {"tower": number, "seconds": seconds / len(pixels), "cosine": float(cosine)}


# JAX's side.


def our_tower(tower: Tower, model: str, is_fastest: bool) -> Run:
  from comparative_sim.features import devices, dinov2, owlvit, siglip

  load, run = {
    "owlvit": (owlvit.load_detector, lambda *given: owlvit.detect(*given).embeddings),
    "siglip": (siglip.load_image_tower, siglip.embed_images),
    "dinov2": (dinov2.load, lambda *given: dinov2.encode(*given)[0]),
  }[tower.family]
  return functools.partial(run, devices.placed(load, model) if is_fastest else load(model))


def matrix_rate(dtype: np.dtype, is_cpu: bool, seconds: float) -> float:
  """Returns the GFLOP/s of a large product: the better of a block's options and XLA's own."""
  import jax

  from comparative_sim.features import transformer

  side = 2048 if is_cpu else 8192
  square = jax.device_put(np.random.default_rng(0).normal(size=(side, side)).astype(dtype))
  times = []
  for options in (transformer.compiler_options(dtype), {}):
    product = jax.jit(transformer.product, compiler_options=options)
    product(square, square).block_until_ready()
    work = functools.partial(lambda run: run(square, square).block_until_ready(), product)
    times += [seconds_each(work, callers, seconds / 2) for callers in (1, 2)]
  return 2 * side**3 / min(times) / 1e9


def fitting(categories: int) -> Callable[[], np.ndarray]:
  """Returns a call of `fit` on generated histograms of 800 words, which gives some scores."""
  import comparative_sim as cs

  random = np.random.default_rng(0)
  kinds, names = random.gamma(1, size=(100, 800)), random.integers(100, size=16_000)
  counts = random.poisson(kinds[names]).astype(np.float32)
  features = counts / counts.sum(1, keepdims=True)
  similar = {f"new {n}": random.choice(100, 2, replace=False).tolist() for n in range(categories)}
  return lambda: np.asarray(cs.score(cs.fit(features, names, similar), features[:64]))


def reference_side(args: argparse.Namespace, plan: Row) -> list[Row]:
  """Saves what float32 gives on the CPU."""
  for number in args.towers:
    run = our_tower(TOWERS[number], plan["models"][TOWERS[number].family], is_fastest=False)
    np.save(
      args.workdir / f"expected{number}.npy", run(np.load(args.workdir / f"pixels{number}.npy"))
    )
  if args.categories:
    np.save(args.workdir / "scores.npy", fitting(args.categories)())
  return []


def indexing(photos: Path, preset: str, **models: str) -> float:
  """Returns the seconds that `Index.build` takes for each photograph, once it has compiled."""
  import comparative_sim as cs

  with tempfile.TemporaryDirectory() as folder:
    # Only the same photographs are sure to need the same sizes of batch.
    cs.Index.build(photos, Path(folder, "first"), preset=preset, **models)
    start = time.perf_counter()
    cs.Index.build(photos, Path(folder, "index"), preset=preset, **models)
    return (time.perf_counter() - start) / len(list(photos.iterdir()))


def baseline_side(args: argparse.Namespace, plan: Row) -> list[Row]:
  models = {"detector": plan["models"]["owlvit"], "encoder": plan["models"]["dinov2"]}
  return [{"seconds": indexing(args.workdir / "small", "default", **models)}]


# The peers' side.


def torch_tower(tower: Tower, plan: Row) -> Any:
  import torch
  import transformers

  folder = plan["folders"][tower.family]
  mean, deviation = 255 * torch.tensor(plan["levels"][tower.family])

  class Module(torch.nn.Module):
    def __init__(self) -> None:
      super().__init__()
      self.network = {
        "owlvit": transformers.OwlViTForObjectDetection,
        "siglip": transformers.SiglipVisionModel,
        "dinov2": transformers.Dinov2Model,
      }[tower.family].from_pretrained(folder)
      self.register_buffer("mean", mean), self.register_buffer("deviation", deviation)

    def forward(self, pixels: Any) -> tuple[Any, ...]:
      planes = ((pixels.to(self.mean.dtype) - self.mean) / self.deviation).permute(0, 3, 1, 2)
      if tower.family != "owlvit":
        return (self.network(planes.contiguous()).pooler_output,)
      grid = self.network.image_embedder(planes.contiguous())[0]
      tokens = grid.flatten(1, 2)
      return self.network.class_predictor(tokens)[1], self.network.box_predictor(tokens, grid)

  return Module().eval()


def peers_of(
  number: int, args: argparse.Namespace, plan: Row
) -> Iterator[tuple[str, str, int, Run]]:
  """Yields each runtime's name, precision, number of callers and function."""
  import torch

  module, device = torch_tower(TOWERS[number], plan), "cpu" if plan["is_cpu"] else "cuda"
  precisions = dict.fromkeys(["float32", plan["arithmetic"]])
  callers = sorted({1, CORES}) if plan["is_cpu"] else [1]
  pixels = np.load(args.workdir / f"pixels{number}.npy")
  name = f"{plan['revisions'][TOWERS[number].family]}-{'x'.join(map(str, pixels.shape))}.onnx"
  exported = args.workdir / name
  if plan["is_cpu"] and importlib.util.find_spec("onnx") and not exported.exists():
    with torch.no_grad():
      torch.onnx.export(module, (torch.from_numpy(pixels),), f"{exported}.tmp", dynamo=False)
    Path(f"{exported}.tmp").rename(exported)

  def in_torch(threads: int, pixels: np.ndarray) -> np.ndarray:
    torch.set_num_threads(threads)
    with torch.inference_mode():
      return module(torch.from_numpy(pixels).to(device))[0].float().cpu().numpy()

  for precision in precisions:
    module.to(device, getattr(torch, precision))
    for count in callers:
      yield "PyTorch", precision, count, functools.partial(in_torch, CORES // count)

  if exported.exists() and importlib.util.find_spec("onnxruntime"):
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    for count in callers:
      options = onnxruntime.SessionOptions()
      options.intra_op_num_threads = CORES // count
      session = onnxruntime.InferenceSession(exported, options)
      feed = session.get_inputs()[0].name
      yield "ONNX Runtime", "float32", count, lambda x, s=session, f=feed: s.run(None, {f: x})[0]

  if exported.exists() and importlib.util.find_spec("openvino"):
    import openvino

    for precision in precisions:
      for count in callers:
        hint = {"float32": "f32", "bfloat16": "bf16"}[precision]
        settings = {"INFERENCE_PRECISION_HINT": hint, "NUM_STREAMS": str(count)}
        compiled = openvino.Core().compile_model(exported, "CPU", settings)
        yield (
          "OpenVINO",
          precision,
          count,
          lambda x, c=compiled: c.create_infer_request().infer(x)[0],
        )


def peer_side(args: argparse.Namespace, plan: Row) -> list[Row]:
  import transformers

  transformers.logging.disable_progress_bar(), transformers.logging.set_verbosity_error()
  return [
    {"runtime": runtime, "precision": precision} | measured(run, [callers], number, args)
    for number in args.towers
    for runtime, precision, callers, run in peers_of(number, args, plan)
  ]


# The whole.

SIDES = {"reference": reference_side, "baseline": baseline_side, "peers": peer_side}


def elsewhere(side: str, python: str, **environment: str) -> list[Row]:
  command = [python, "-B", "-W", "ignore", __file__, *sys.argv[1:], f"--side={side}"]
  return json.loads(subprocess.check_output(command, env=os.environ | environment).splitlines()[-1])


def random_models(folder: Path) -> dict[str, str]:
  sys.path.insert(0, str(Path(__file__).parents[1]))
  from tests import networks

  savers = {
    "owlvit": (networks.save_owlvit, networks.Size(768, 12, 12, 3072, 768)),
    "siglip": (networks.save_siglip2, networks.Size(768, 12, 12, 3072, 224)),
    "dinov2": (networks.save_dinov2, networks.Size(384, 12, 6, 1536)),
  }
  for family, (save, size) in savers.items():
    if not (folder / family / "config.json").exists():
      shutil.rmtree(folder / family, ignore_errors=True)
      save(folder / family, size)
  return {family: str((folder / family).resolve()) for family in savers}


def photographs(data: Path | None, count: int) -> list[Image.Image]:
  if data:
    paths = sorted(path for path in data.iterdir() if path.suffix.lower() in (".jpg", ".jpeg"))
    return [Image.open(path).convert("RGB") for path in paths[:count]]
  cells = np.random.default_rng(0).integers(256, size=(count, 30, 40, 3), dtype=np.uint8)
  return [Image.fromarray(each).resize((640, 480)) for each in cells]


def prepared(args: argparse.Namespace) -> Row:
  """Writes the inputs that all sides share. Returns what they must know of them."""
  import jax
  from comparative_sim.configs import index as presets

  from comparative_sim.features import devices, dinov2, owlvit, siglip, weights

  args.workdir.mkdir(parents=True, exist_ok=True)
  if args.random:
    presets.MODELS = random_models(args.workdir)
  models = presets.MODELS
  images = photographs(args.data, args.count or 4 * devices.batch_size())
  for name, size in {"small": None, "large": _LARGE}.items():
    shutil.rmtree(args.workdir / name, ignore_errors=True)
    (args.workdir / name).mkdir()
    for number, image in enumerate(images if args.presets else ()):
      image.resize(size or image.size).save(args.workdir / name / f"{number:05}.jpg", quality=92)
  for number, tower in enumerate(TOWERS):
    batch = next(devices.batches(len(images), tower.patches))
    pixels = [np.asarray(image.resize(tower.size)) for image in images[batch]]
    np.save(args.workdir / f"pixels{number}.npy", pixels)
  loads = {"owlvit": owlvit.load_detector, "siglip": siglip.load_image_tower, "dinov2": dinov2.load}
  plan = {
    "models": models,
    "levels": {name: loads[name](model).preprocessing[:2] for name, model in models.items()},
    "folders": {name: str(weights.fetch(m, "config.json").parent) for name, m in models.items()},
    "revisions": {name: weights.revision(model) for name, model in models.items()},
    "is_cpu": jax.default_backend() == "cpu",
    "arithmetic": devices.arithmetic().name,
  }
  (args.workdir / "plan.json").write_text(json.dumps(plan))
  return plan


def processor() -> str:
  path = Path("/proc/cpuinfo")
  text = path.read_text() if path.exists() else ""
  name = re.search(r"model name\s*: (.*)", text)
  flags = [flag for flag in ("avx2", "avx512f", "avx512_bf16", "amx_bf16") if flag in text.split()]
  return ", ".join([name[1] if name else platform.processor(), f"{CORES} cores", *flags])


def table(*lines: Sequence[object]) -> None:
  for line in (lines[0], ["---"] * len(lines[0]), *lines[1:]):
    print(f"| {' | '.join(map(str, line))} |")
  print(flush=True)


def report_towers(args: argparse.Namespace, plan: Row, rate: float) -> bool:
  """Returns whether all agree with the CPU."""
  ours, callers = [], sorted({1, CORES if plan["is_cpu"] else 4})
  for number in args.towers:
    run = our_tower(TOWERS[number], plan["models"][TOWERS[number].family], is_fastest=True)
    ours.append(measured(run, callers, number, args))
  peers = (
    elsewhere("peers", args.peer_python, ORT_DISABLE_TELEMETRY="1") if args.peer_python else []
  )
  runtimes, lines = list(dict.fromkeys(row["runtime"] for row in peers)), []
  for own in ours:
    tower, seconds = TOWERS[own["tower"]], own["seconds"]
    passed = [r for r in peers if r["tower"] == own["tower"] and r["cosine"] >= _LEAST_COSINE]
    passed.sort(key=lambda row: -row["seconds"])
    best = {r["runtime"]: f"{1e3 * r['seconds']:.1f} ({r['precision']})" for r in passed}
    lines.append(
      [
        tower.name,
        f"{tower.gigaflop:.0f}",
        f"{1e3 * seconds:.1f}",
        f"{tower.gigaflop / seconds / rate:.0%}",
        f"{own['cosine']:.5f}",
        *(best.get(runtime, "disagrees") for runtime in runtimes),
        f"{passed[-1]['seconds'] / seconds:.2f} x" if passed else "",
      ]
    )
  heads = ["Tower", "GFLOP", "JAX, ms", "Share of the matrix rate", "Cosine with the CPU"]
  table([*heads, *(f"{runtime}, ms" for runtime in runtimes), "Speed beside the best"], *lines)
  return all(own["cosine"] >= _LEAST_COSINE for own in ours)


def report_indexing(args: argparse.Namespace) -> None:
  times = {}
  if args.baseline:
    (row,) = elsewhere("baseline", sys.executable, PYTHONPATH=str(args.baseline.resolve()))
    times["The baseline's default"] = row["seconds"]
  for preset in args.presets:
    times[preset] = indexing(args.workdir / "small", preset)
    if preset == "whole":  # Here decoding is the largest share.
      times["whole, 12 megapixels"] = indexing(args.workdir / "large", preset)
  first = next(iter(times.values()))
  lines = ([name, f"{seconds:.3f}", f"{first / seconds:.2f} x"] for name, seconds in times.items())
  table(["Indexing", "Seconds a photograph", "Speed beside the first"], *lines)


def report_fit(args: argparse.Namespace) -> bool:
  fit = fitting(args.categories)
  correlation = np.corrcoef(fit().ravel(), np.load(args.workdir / "scores.npy").ravel())[0, 1]
  line = [args.categories, f"{seconds_each(fit, 1, args.seconds):.3f}", f"{correlation:.5f}"]
  table(["`fit`, categories", "Seconds", "Correlation of its scores with the CPU's"], line)
  return correlation >= _LEAST_CORRELATION


def main() -> int:
  parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
  parser.add_argument(
    "--workdir", type=Path, required=True, help="A new folder, or an earlier run's."
  )
  parser.add_argument("--data", type=Path, help="A folder of JPEGs. By default they are generated.")
  parser.add_argument("--random", action="store_true", help="Use random weights.")
  parser.add_argument("--peer_python", help="A Python that has transformers.")
  parser.add_argument("--baseline", type=Path, help="The source of an earlier release.")
  parser.add_argument("--count", type=int, help="Photographs to index. By default, four batches.")
  parser.add_argument("--seconds", type=float, default=2, help="For each timing of a tower.")
  parser.add_argument("--towers", type=int, nargs="*", default=range(len(TOWERS)), help="From 0.")
  parser.add_argument("--presets", nargs="*", default=["default", "quick", "whole"])
  parser.add_argument("--categories", type=int, default=225, help="For `fit`. 0 leaves it out.")
  parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
  args = parser.parse_args()
  if args.side:
    print(json.dumps(SIDES[args.side](args, json.loads((args.workdir / "plan.json").read_text()))))
    return 0
  if any(args.workdir.glob("*")) and not (args.workdir / "pixels0.npy").exists():
    parser.error(f"{args.workdir} holds other files. Name a new folder.")
  os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the GPU.
  import jax

  from comparative_sim.features import devices

  plan = prepared(args)
  if plan["is_cpu"]:
    reference_side(args, plan)
  else:
    elsewhere("reference", sys.executable, JAX_PLATFORMS="cpu")
  rate = matrix_rate(devices.arithmetic(), plan["is_cpu"], args.seconds)
  print(f"{processor()}. JAX {jax.__version__} on {jax.local_devices()[0].device_kind}.")
  print(f"A large product in {plan['arithmetic']} runs at {rate:,.0f} GFLOP/s.\n", flush=True)
  agrees = not args.towers or report_towers(args, plan, rate)
  if args.presets:
    report_indexing(args)
  return 0 if (not args.categories or report_fit(args)) and agrees else 1


if __name__ == "__main__":
  sys.exit(main())
