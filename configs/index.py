"""The networks that describe an index's photographs, for each value of `index --preset`."""

from ml_collections import ConfigDict

DEFAULT = "default"
PRESETS = (DEFAULT, "boxes", "quick", "whole", "windows")

# Each family's model: a name on the Hugging Face hub, or a folder.
MODELS = {
  "owlvit": "google/owlvit-base-patch32",
  "siglip": "google/siglip2-base-patch16-224",
  "dinov2": "facebook/dinov2-small",
}


def get_config(preset: str = DEFAULT) -> ConfigDict:
  config = ConfigDict(type_safe=False)
  config.preset = preset
  config.models = MODELS

  # What finds boxes: "owlvit", whose embeddings are a column too, or "windows", or None.
  config.proposer = "owlvit"
  # The side at which the detector looks, as a share of the 768 pixels that it was trained on.
  config.detector_scale = 1.0
  # How many detections are kept of a photograph.
  config.boxes = 72
  # How many of those are cut out and shown to the view encoders.
  config.crops = 1
  # Where a photograph has a fixed background, what differs from it stands in for the detections.
  config.motion = True

  # A column for each box: "dinov2" is the mean of the patch tokens under it, and "histograms" is
  # its texture and colour.
  config.box_encoders = ("dinov2",)
  # The pixels of the pass that gives those tokens. With 0 they are the tokens of the whole view.
  config.box_pixels = 448 * 336

  # A column for the whole photograph and for each crop: "siglip" reads words, and "dinov2" is the
  # class token. Each sees the picture squeezed to 224 x 224.
  config.view_encoders = ("siglip", "dinov2")
  # SigLIP's vector for a name is its mean over these. Changing them needs no indexing.
  config.templates = ("{}", "a photo of a {}.")  # The first suits plants, the second animals.

  if preset == "boxes":
    config.motion = False
  elif preset == "quick":
    config.update(detector_scale=16 / 24, box_pixels=192 * 14 * 14)
  elif preset == "whole":
    config.update(proposer=None, crops=0, box_encoders=())
  elif preset == "windows":
    config.update(proposer="windows", crops=0, box_encoders=("histograms",), view_encoders=())
  return config.lock()
