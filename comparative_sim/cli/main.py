"""The command line's entry point: verbs, exit codes, and the settings of its own process.

A verb is the module of its name. Its docstring is its help, `declare(flags)` lists its flags, and
`main(args)` does the work and returns what to print. It imports all that is slow under
`epy.lazy_imports()`, so that help and mistakes do not wait for JAX.
"""

import argparse
import contextlib
import importlib
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from etils import epy

from comparative_sim import names
from comparative_sim.cli import options
from comparative_sim.errors import InputError
from comparative_sim.version import __version__

with epy.lazy_imports():
  from PIL import Image

  from comparative_sim.features import cache

VERBS: tuple[str, ...] = (
  *("index", "search", "review", "label", "export"),
  *("run", "evaluate", "sweep", "inspect", "suggest", "add", "rank", "match"),
)
BAD_INPUT, INTERRUPTED = 1, 130
_HELP = {"--help", "-h", "-help", "--helpfull", "--helpshort"}


def main() -> None:
  status = execute(sys.argv[1:])
  if status:
    # Threads may still be encoding, and JAX would wait for a job's other processes.
    sys.stderr.flush()
    os._exit(status)


def execute(words: Sequence[str]) -> int:
  """Carries out one command line. Results go to standard output, and all else to standard error."""
  _show_messages()
  try:
    if text := _answer(list(words)):
      print(text, flush=True)
  except KeyboardInterrupt:
    print("\nInterrupted. Repeat the command to go on from what was finished.", file=sys.stderr)
    return INTERRUPTED
  except BrokenPipeError:  # The reader, such as `head`, has seen enough.
    return BAD_INPUT
  except (InputError, OSError) as error:
    print(f"Error: {error}", file=sys.stderr)
    return BAD_INPUT
  return 0


def parser(verb: str) -> options.Parser:
  """Returns the parser of a verb's flags."""
  module = _module(verb)
  flags = options.Parser(verb, module.__doc__)
  module.declare(flags)
  return flags


def parse(words: Sequence[str]) -> tuple[str, options.Arguments]:
  """Returns the verb and its flags, which may stand on either side of it."""
  mistakes = []
  for place, word in enumerate(words):  # A flag's value may look like a verb: --out search.
    if word in VERBS:
      try:
        return word, parser(word).parse([*words[:place], *words[place + 1 :]])
      except InputError as mistake:
        mistakes.append(mistake)
  if mistakes:
    raise mistakes[0]
  hint = "" if words[0].startswith("-") else f" {names.hint(words[0], VERBS)}"
  raise InputError(f"The command needs a verb: {', '.join(VERBS)}.{hint}")


def _answer(words: list[str]) -> str:
  if not words or words[0] == "help" or _HELP & set(words):
    verb = next((word for word in words if word in VERBS), None)
    return (parser(verb) if verb else _overview()).format_help().rstrip()
  if words == ["--version"]:
    return f"comparative-sim {__version__}"
  verb, args = parse(words)
  Image.MAX_IMAGE_PIXELS = None  # Our own, higher limit applies in its place.
  # JAX would take 75% of a GPU at once, and leave too little for a search beside `index`.
  os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
  _cache_compilations()
  return _module(verb).main(args)


def _module(verb: str) -> Any:
  return importlib.import_module(f"comparative_sim.cli.{verb}")


def _overview() -> argparse.ArgumentParser:
  overview = argparse.ArgumentParser(
    usage="comparative-sim VERB --flag=value ...",
    description="Learn object categories from few or no examples, by saying what they are like.",
    epilog="Try the demo:    comparative-sim run --workdir=runs/demo\n"
    "A verb's flags:  comparative-sim VERB --help",
    formatter_class=argparse.RawDescriptionHelpFormatter,
    add_help=False,
  )
  listed = overview.add_argument_group("Verbs")
  for verb in VERBS:
    listed.add_argument(verb, help=_module(verb).__doc__.partition("\n\n")[0])
  return overview


def _show_messages() -> None:
  log = logging.getLogger("comparative_sim")
  log.handlers, log.propagate = [logging.StreamHandler()], False
  log.setLevel(logging.INFO)
  os.environ.setdefault("HF_HUB_VERBOSITY", "error")
  if hasattr(sys.stdout, "reconfigure"):
    sys.stdout.reconfigure(errors="backslashreplace")  # A terminal may lack a name's letters.


def _cache_compilations() -> None:
  """Keeps compiled programs on disk, unless the user has a folder for them already.

  JAX reads these variables when it is imported, so a verb that needs no JAX does not pay for it.
  """
  if os.environ.get("JAX_COMPILATION_CACHE_DIR"):
    return
  folder = cache.root() / "compiled"
  with contextlib.suppress(OSError):
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # Its files are code, and get run.
  if os.access(folder, os.W_OK):
    # A full disk or a damaged entry only costs a compilation.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
