"""The calls that the manual shows, and what the library's other files may know."""

import inspect
import re
from pathlib import Path

import comparative_sim as cs

SIGNATURES = {
  "fit": "(features, names, similar, *, dissimilar=None, images=None, config=None)",
  "score": "(model, features, *, method='comparative')",
  "add": (
    "(model, category, like=(), *, unlike=(), examples=None, counterexamples=None, overwrite=False)"
  ),
  "save": "(model, path, *, overwrite=False)",
  "load": "(path, *, kernel=None)",
  "get_config": "(source=None, **overrides)",
  "ComparativeClassifier": "(similar=None, *, dissimilar=None, config=None)",
}
NETWORK = re.compile(r"owl-?vit|owlv2|siglip|(?<![a-z])dino(?!s)|bioclip", re.IGNORECASE)
TEXT = (".py", ".js", ".html", ".css", ".txt")


def bare(function):
  parameters = inspect.signature(function).parameters.values()
  return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def test_the_documented_calls_keep_their_arguments():
  for name, documented in SIGNATURES.items():  # Keyword arguments may follow these.
    assert bare(getattr(cs, name)).startswith(documented.removesuffix(")"))
  assert issubclass(cs.InputError, ValueError)


def test_only_the_features_and_the_configs_name_a_network():
  package = Path(cs.__file__).parent
  files = (file for file in package.rglob("*") if file.suffix in TEXT)
  naming = {f.relative_to(package) for f in files if NETWORK.search(f.read_text("utf-8"))}
  assert any(f.parts[0] == "features" for f in naming)
  assert sorted(str(file) for file in naming if file.parts[0] not in ("features", "configs")) == []
