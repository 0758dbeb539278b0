"""The networks and rows of an index of format 1, as today's networks and parts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from comparative_sim.features import columns, encoders, proposers
from comparative_sim.features.recipes import Network

# Each preset's scale of the detector, and pixels of the encoder.
_SIZES = {"default": (1.0, 448 * 336), "quick": (16 / 24, 192 * 14 * 14)}
_BOXES = 72


def networks(settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> list[Network]:
  """Returns what the catalogue's settings "proposer" and "arrays" stand for."""
  if settings["preset"] == "windows":
    return [proposers.Windows(), encoders.Histograms.of(arrays["codebook"])]
  scale, pixels = _SIZES[settings["preset"]]
  detector, encoder = (
    (settings["models"][role], settings["revisions"][role]) for role in ("detector", "encoder")
  )
  basis, vocabulary = arrays["basis"], arrays["vocabulary"]
  return [
    proposers.Detector(basis.shape[1], *detector, scale, _BOXES, basis, vocabulary),
    encoders.PatchMeans(settings["appearance_size"], *encoder, pixels),
  ]


def row_type(settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> np.dtype:
  """A box. Its logit for a unit text t is (`embedding` . t + `shift`) x `scale`."""
  proposer, encoder = networks(settings, arrays)
  return np.dtype(
    [
      ("photograph", "<u4"),  # Its number in the catalogue.
      ("box", "<i4", 4),
      ("objectness", "<f4"),
      ("shift", "<f4"),
      ("scale", "<f4"),
      ("steps", "<f4", 2),  # What one unit of each of the next two fields stands for.
      ("embedding", "i1", (proposer.size,)),
      ("appearance", "i1", (encoder.size,)),
    ]
  )


def parts_of_format_1(rows: np.ndarray) -> columns.Parts:
  """Returns rows as parts, record for record. No vector is rounded again."""
  appearance = _records(rows["appearance"], rows["steps"][:, 1], 0)
  parts = {columns.BOXES: columns.places(rows["box"], rows["objectness"])}
  if not rows["embedding"].shape[1]:
    return parts | {_part(encoders.Histograms): appearance}
  bias = rows["shift"] * rows["scale"] - rows["objectness"]
  embedding = _records(rows["embedding"], rows["steps"][:, 0] * rows["scale"], bias)
  return parts | {_part(proposers.Detector): embedding, _part(encoders.PatchMeans): appearance}


def _part(network: type[Network]) -> str:
  return f"{network.kind}.{columns.BOXES}"


def _records(values: np.ndarray, steps: np.ndarray, bias: np.ndarray | float) -> np.ndarray:
  records = np.zeros(len(values), columns.record_type(values.shape[1]))
  records["values"], records["step"], records["bias"] = values, steps, bias
  return records
