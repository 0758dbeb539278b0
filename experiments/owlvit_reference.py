"""Checks our OWL-ViT against transformers: tokens, text vectors, boxes and logits.

  python experiments/owlvit_reference.py --torch_python=TORCH_ENV/bin/python [--image=PHOTO]

TORCH_ENV is any environment with torch, transformers, Pillow and SciPy. Both sides start from the
same picture and texts, so resizing and tokenizing are checked too. The exit status is 1 if a token
differs, or a number by more than float32 rounding explains.

No text here has "!". transformers reads that as padding, and we as CLIP's own tokenizer does.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

_TEXTS = [
  "serval",
  "a photo of a serval",
  "A Photo of a SERVAL",
  "a photo of a spotted cat",
  "Crème brûlée",
  "Cre\u0300me bru\u0302le\u0301e",
  "T-shirt/top (men's), 2XL?",
  "  tabs\tand\nlines\u00a0 ",
  "it's we're I'll don\u2019t",
  "ΟΔΟΣ Straße İzmir",
  "猫 кошка",
  "🐆 👩\u200d🔬",
  "part_no. 12345 ½²",
  "&amp; <b>",
  "",
  "a name that is very much longer than the sixteen tokens which the text tower can take in",
]
_TOLERANCES = {"tokens": 0, "texts": 1e-5, "boxes": 1e-3, "logits": 2e-2}


def ours(model: str, image: Image.Image, size: list[int]) -> dict[str, np.ndarray]:
  from comparative_sim.features import owlvit, picture

  detector, texts = owlvit.load_detector(model), owlvit.embed_texts(model, _TEXTS)
  found = owlvit.detect(detector, picture.resized(image, *size, detector.preprocessing.resample))
  return {
    "tokens": np.concatenate([owlvit.tokenize(model, text) for text in _TEXTS]),
    "texts": texts,
    "boxes": found.boxes,
    "logits": (found.embeddings @ texts.T + found.shifts[:, None]) * found.scales[:, None],
  }


def theirs(model: str, image: Image.Image, size: list[int]) -> dict[str, np.ndarray]:
  import torch
  import transformers

  network = transformers.OwlViTForObjectDetection.from_pretrained(model).eval()
  processor = transformers.OwlViTProcessor.from_pretrained(model)
  length = network.config.text_config.max_position_embeddings
  inputs = processor.tokenizer(
    _TEXTS, padding="max_length", max_length=length, truncation=True, return_tensors="pt"
  )
  sides = {"width": size[0], "height": size[1]}
  inputs |= processor.image_processor(image, size=sides, return_tensors="pt")
  with torch.inference_mode():
    found = network(**inputs, interpolate_pos_encoding=True)
  return {
    "tokens": np.concatenate(processor.tokenizer(_TEXTS)["input_ids"]),
    "texts": found.text_embeds[0].numpy(),
    "boxes": found.pred_boxes[0].numpy(),
    "logits": found.logits[0].numpy(),
  }


def main() -> int:
  parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
  parser.add_argument("--torch_python", required=True, help="A Python that has transformers.")
  parser.add_argument("--model", default="google/owlvit-base-patch32")
  parser.add_argument("--image", default=Path(__file__).parents[1] / "docs/review.jpg")
  parser.add_argument("--size", type=int, nargs=2, default=[768, 768], help="Width and height.")
  parser.add_argument("--save", help=argparse.SUPPRESS)  # Given to PyTorch's side.
  args = parser.parse_args()
  image = Image.open(args.image).convert("RGB")
  if args.save:
    np.savez(args.save, **theirs(args.model, image, args.size))
    return 0
  with tempfile.TemporaryDirectory() as folder:
    saved = Path(folder, "theirs.npz")
    subprocess.run([args.torch_python, __file__, *sys.argv[1:], f"--save={saved}"], check=True)
    expected = dict(np.load(saved))
  agree = True
  for name, found in ours(args.model, image, args.size).items():
    gap = np.abs(found - expected[name]).max() if found.shape == expected[name].shape else np.inf
    print(f"{name:7}{found.shape!s:12} largest difference {gap:.1e}")
    agree &= gap <= _TOLERANCES[name]
  return 0 if agree else 1


if __name__ == "__main__":
  sys.exit(main())
