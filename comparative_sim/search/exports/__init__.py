"""Writes an index's confirmed boxes, and the model's predictions, for other programs to read."""

from comparative_sim.search.exports.contents import Prediction
from comparative_sim.search.exports.gathering import FORMATS, write
from comparative_sim.search.exports.writing import Exported, archive

__all__ = ["FORMATS", "Exported", "Prediction", "archive", "write"]
