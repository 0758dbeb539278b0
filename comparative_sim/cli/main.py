"""The command line's entry point: messages and exit codes."""

import logging
import os
import sys
from collections.abc import Sequence

from comparative_sim import names
from comparative_sim.cli import options
from comparative_sim.errors import InputError
from comparative_sim.version import __version__

BAD_INPUT, INTERRUPTED = 1, 130
_HELP = {"--help", "-h", "-help", "--helpfull", "--helpshort"}


def main() -> None:
  status = execute(sys.argv[1:])
  if status:
    # Threads may still be encoding, and JAX would wait for a job's other processes.
    sys.stderr.flush()
    os._exit(status)


def execute(arguments: Sequence[str]) -> int:
  """Carries out one command line. Results go to standard output, and all else to standard error."""
  _show_messages()
  try:
    if text := _answer(list(arguments)):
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


def _answer(arguments: list[str]) -> str:
  verb = next((word for word in arguments if word in options.VERBS), None)
  if not arguments or arguments[0] == "help" or _HELP & set(arguments):
    return options.usage(verb)
  if arguments == ["--version"]:
    return f"comparative-sim {__version__}"
  if verb is None:
    hint = "" if arguments[0].startswith("-") else f" {names.hint(arguments[0], options.VERBS)}"
    raise InputError(f"The command needs a verb: {', '.join(options.VERBS)}.{hint}")
  arguments.remove(verb)
  overrides = options.parse(verb, arguments)
  from comparative_sim.cli import verbs  # Slow to import, so help and mistakes come first.

  return verbs.call(verb, overrides)


def _show_messages() -> None:
  log = logging.getLogger("comparative_sim")
  log.handlers, log.propagate = [logging.StreamHandler()], False
  log.setLevel(logging.INFO)
  os.environ.setdefault("HF_HUB_VERBOSITY", "error")
  if hasattr(sys.stdout, "reconfigure"):
    sys.stdout.reconfigure(errors="backslashreplace")  # A terminal may lack a name's letters.
