"""From a preset, and the models that a user names, to an index's networks."""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from ml_collections import ConfigDict

from comparative_sim import names
from comparative_sim.configs import index as configs
from comparative_sim.errors import InputError
from comparative_sim.features import columns, custom, encoders, proposers, weights
from comparative_sim.features.recipes import Network, Pretrained
from comparative_sim.photos.regions import Photo

CODEBOOK_PHOTOS = 32  # From which the windows' SIFT words are learned.

Preset: TypeAlias = str | ConfigDict | None
Model: TypeAlias = str | os.PathLike
Encoders: TypeAlias = Model | columns.Encoder | Sequence[Model | columns.Encoder] | None

_BOX_ENCODERS = {"dinov2": encoders.PatchMeans, "histograms": encoders.Histograms}
_VIEW_ENCODERS = {"siglip": encoders.Meaning, "dinov2": encoders.ClassToken}


def config_of(preset: Preset) -> ConfigDict:
  if isinstance(preset, ConfigDict):
    return preset
  if (preset := preset or configs.DEFAULT) not in configs.PRESETS:
    raise InputError(f"There is no preset {preset!r}. {names.hint(str(preset), configs.PRESETS)}")
  return configs.get_config(preset)


def reopened(
  networks: Iterable[Network], detector: Model | None, encoder: Encoders
) -> list[Network]:
  """Returns the same networks, in the folders or objects that are given. Others are refused."""
  found = list(networks)
  models, objects = _given(detector, encoder)
  _check_used(models, {each.family for each in found if isinstance(each, Pretrained)})
  own = [each.name for each in found if isinstance(each, custom.Custom)]
  if stranger := next((name for name in objects if name not in own), None):
    made_with = " and ".join(map(repr, own)) or "the built-in networks"
    raise weights.Unusable(
      f"This index was made with {made_with}, not with {stranger!r}. To add that network's "
      "vectors, give it to Index.build."
    )
  for number, each in enumerate(found):
    if isinstance(each, Pretrained) and each.family in models:
      model = weights.locate(each.checked(models[each.family]))
      found[number] = dataclasses.replace(each, model=model)
    elif isinstance(each, custom.Custom) and each.name in objects:
      found[number] = dataclasses.replace(each, encoder=objects[each.name])
  return found


def extended(
  networks: Sequence[Network],
  config: ConfigDict | None,
  detector: Model | None,
  encoder: Encoders,
  photos: Sequence[Photo],
) -> list[Network]:
  """Returns `networks` with what the config and the given models add or replace.

  A config's proposer replaces all that is of boxes. Columns of views are only ever added. A family
  that is in use keeps its weights, unless others are given.
  """
  models, objects = _given(detector, encoder)
  old = {type(each): each for each in networks}
  own = {each.name: each for each in networks if isinstance(each, custom.Custom)}
  kinds = [kind for kind in old if kind is not custom.Custom]
  if config and config.proposer:
    proposer = proposers.Windows if config.proposer == "windows" else proposers.Detector
    views = [kind for kind in kinds if issubclass(kind, encoders.OfViews)]
    kinds = [proposer, *(_BOX_ENCODERS[name] for name in config.box_encoders), *views]
  if config and not (own or objects):
    kinds = list(dict.fromkeys([*kinds, *(_VIEW_ENCODERS[name] for name in config.view_encoders)]))
  families = {kind.family for kind in kinds if issubclass(kind, Pretrained)}
  _check_used(models, families)
  own |= {name: custom.Custom.create(each) for name, each in objects.items()}

  in_use = {each.family: each for each in networks if isinstance(each, Pretrained)}
  wanted = {name: config.models[name] for name in families - in_use.keys()} if config else {}
  known = {name: (each.model, each.revision, each.size) for name, each in in_use.items()}
  known |= _fetched(wanted | models)
  sizes = config if config and config.proposer else None
  return [*(_made(kind, old.get(kind), sizes, known, photos) for kind in kinds), *own.values()]


def _made(
  kind: type[Network],
  old: Network | None,
  config: ConfigDict | None,
  known: Mapping[str, tuple[str, str, int]],
  photos: Sequence[Photo],
) -> Network:
  """Returns a network of that kind. Without a config, it has the settings of the `old` one."""
  if not issubclass(kind, Pretrained):
    return old or (encoders.Histograms.create(photos) if kind is encoders.Histograms else kind(0))
  model, revision, size = known[kind.family]
  settings: dict[str, Any] = (old.values if old else {}) | {"model": model}
  if kind is proposers.Detector:
    if config:
      settings |= {"scale": float(config.detector_scale), "count": config.boxes}
    if settings.get("revision") != revision:  # Otherwise its stored basis stays, to the last bit.
      return proposers.Detector.create(model, settings["scale"], settings["count"])
    return kind(**settings)
  if kind is encoders.Meaning and settings.get("revision") != revision:
    from comparative_sim.features import siglip

    settings |= {"calibration": siglip.calibration(model)}
  if kind is encoders.PatchMeans and config:
    settings |= {"pixels": config.box_pixels}
  settings |= {"size": size, "revision": revision}
  return kind(**settings)


def _fetched(models: Mapping[str, str]) -> dict[str, tuple[str, str, int]]:
  """Downloads what is missing. Returns each family's model, revision and width."""
  if not models:
    return {}
  from comparative_sim.features import dinov2, owlvit, siglip

  modules = {"owlvit": owlvit, "dinov2": dinov2, "siglip": siglip}
  # Reading a config refuses what is not supported, before any long download.
  widths = {family: modules[family].width(model) for family, model in models.items()}
  weights.announce(models.values())
  located = {family: modules[family].fetch(model) for family, model in models.items()}
  return {name: (model, weights.revision(model), widths[name]) for name, model in located.items()}


def _given(
  detector: Model | None, encoder: Encoders
) -> tuple[dict[str, str], dict[str, columns.Encoder]]:
  """Returns the named models by family, and the user's own objects by name."""
  models = {"owlvit": os.fspath(detector)} if detector else {}
  objects: dict[str, Any] = {}
  for each in encoder if isinstance(encoder, list | tuple) else [encoder]:
    if isinstance(each, str | os.PathLike):
      if model := os.fspath(each):
        models[weights.config(model, *_VIEW_ENCODERS)["model_type"]] = model
    elif each is not None:
      objects[custom.name_of(each)] = each
  return models, objects


def _check_used(models: Mapping[str, str], families: set[str]) -> None:
  for family in models.keys() - families:
    option = "detector" if family == proposers.Detector.family else "encoder"
    raise InputError(
      f"This index uses no network like {models[family]}, so it takes no such --{option}. Leave it "
      "out, or index with --preset=default."
    )
