"""Writes an index's confirmed boxes, and the model's predictions, for other programs to read."""

from comparative_sim.export.contents import Prediction
from comparative_sim.export.gathering import FOR_TRAINING, FORMATS, MODEL, OF_BOXES, write
from comparative_sim.export.writing import Exported, archive

__all__ = [
  "FORMATS",
  "FOR_TRAINING",
  "MODEL",
  "OF_BOXES",
  "Exported",
  "Prediction",
  "archive",
  "write",
]
