"""Writes what people and the model have found in an index, for other programs to read."""

from comparative_sim.export.contents import Prediction
from comparative_sim.export.formats import FORMATS, MODEL, Options, write
from comparative_sim.export.writing import Exported, archive

__all__ = ["FORMATS", "MODEL", "Exported", "Options", "Prediction", "archive", "write"]
