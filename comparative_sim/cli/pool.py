"""Reads what `rank` is to search: bare photographs, outlined regions, or a feature file's rows."""

from pathlib import Path

from comparative_sim import names
from comparative_sim.annotations import reading
from comparative_sim.annotations.reading import DataSpec
from comparative_sim.annotations.similarity import GENERAL
from comparative_sim.cli import restoring
from comparative_sim.model import score
from comparative_sim.model.model import Model
from comparative_sim.photos import images
from comparative_sim.photos.regions import FeatureSet
from comparative_sim.runs.pools import FeaturePool, PhotoPool, Pool


def read(model: Model, source: DataSpec, detector: str | None = None) -> Pool:
  """Returns the pool at `source`. No image is decoded yet."""
  dataset = reading.read(source, need_images=False)
  if isinstance(dataset, FeatureSet):
    restoring.features(model, dataset, [GENERAL])  # Refuses features that the model cannot take.
    return FeaturePool(dataset)
  needed = restoring.descriptors(model, score.needed(model))
  quick = {name: descriptor for name, descriptor in needed.items() if not descriptor.costly}
  found = {names.fold(region.name) for _, region in dataset.regions()}
  known = {names.fold(name) for name in (*model.sample.counts, *model.categories)}
  # Folders such as "2024" and "holiday" only look like classes.
  is_bare = not found or (dataset.format == "folders" and not source.format and not found & known)
  if is_bare and found:
    dataset = reading.read_photos(source.data)
  photos = [photo for photo in dataset.photos if is_bare or photo.regions]
  unopened = sum(Path(each.item).suffix.lower() in images.SUFFIXES for each in dataset.skipped)
  return PhotoPool(photos, quick, is_bare, detector, source.strict, unopened)
