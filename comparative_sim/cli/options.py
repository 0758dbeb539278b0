"""Which flags each verb takes, and how they are parsed. Nothing slow is imported here."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from absl import flags

from comparative_sim import names
from comparative_sim.errors import InputError

FLAGS = flags.FlagValues()

_TEXT = {
  "workdir": "DIR: the folder of the run.",
  "data": "PATH: a data set's folder or annotation file, or a feature file.",
  "test_data": "PATH: test on this, and train on all of --data.",
  "images": "DIR: where the images are, if they are not found.",
  "format": "NAME: the data's format, if it is not recognised.",
  "aliases": "FILE: a table of alias and name, for names that mean the same.",
  "drop": "FILE: names to leave out, one a line.",
  "similar": "FILE: a table of category and similar. Without it, one is drafted.",
  "partition": "FILE: a table of name and partition, to take negatives from a category's own.",
  "unlabelled": "DIR: photographs without outlines, to draw negatives from.",
  "config": "NAME: one of sift, paper, aspects, dinov2 and best, or a file. --config.KEY=VALUE "
  "sets a key. Default: dinov2, which downloads 88 MB; for the demo, sift.",
  "out": "PATH: where to write.",
  "regions": "FILE: also list every region in this CSV file.",
  "description": "TEXT: a few words on how it looks, which the config `best` uses.",
  "examples": "PATH: crops, annotated data, or the marks that a gallery saved.",
  "names": "FILE: a table of image and names. Without it, the test regions of the run's "
  "categories are matched to their own names.",
  "coordinator": "HOST:PORT: the first process, in a job of several.",
}
_LISTS = {
  "category": 'NAME: a category, or several as "a; b".',
  "like": 'NAMES: the training names that it resembles, as "a; b".',
  "unlike": "NAMES: those that it does not. By default, all others.",
  "grid": "KEY=A,B: values to try for a config key. Repeat it for more keys.",
}
_SWITCHES = {
  "strict": "Stop at a damaged file, instead of skipping it.",
  "overwrite": "Replace what is there.",
  "json": "Print only JSON.",
}
for _name, _help in _TEXT.items():
  flags.DEFINE_string(_name, None, _help, FLAGS)
for _name, _help in _LISTS.items():
  flags.DEFINE_multi_string(_name, [], _help, FLAGS)
for _name, _help in _SWITCHES.items():
  flags.DEFINE_bool(_name, False, _help, FLAGS)
flags.DEFINE_integer("top", 50, "K: hits for each category.", 1, None, FLAGS)
flags.DEFINE_integer(
  "min_area", 200, "N: the fewest pixels in a label map's region.", 0, None, FLAGS
)
flags.DEFINE_integer("num_processes", None, "N: how many processes the job has.", 1, None, FLAGS)
flags.DEFINE_integer("process_id", None, "N: this process's number, from 0.", 0, None, FLAGS)

READING = ("test_data", "images", "format", "aliases", "drop", "min_area", "strict")
_TRAINING = ("data", "similar", "config", "partition", "unlabelled", "overwrite", *READING)
_JOB = ("coordinator", "num_processes", "process_id")
_KERNEL_FILE = {"config": "FILE: the run's config, only if it has a kernel function of yours."}


class Verb(NamedTuple):
  job: str
  required: tuple[str, ...]
  optional: tuple[str, ...]
  example: str
  helps: dict[str, str] = {}  # noqa: RUF012  Where a flag means something more particular.
  takes_overrides: bool = False


VERBS = {
  "run": Verb(
    "Train, evaluate and write a report. Without --data, run the synthetic demo.",
    ("workdir",),
    (*_TRAINING, *_JOB),
    "--data=annotations --similar=similar.csv --workdir=runs/first",
    {"overwrite": "Replace the run that is there, with all that `add` taught it."},
    takes_overrides=True,
  ),
  "evaluate": Verb(
    "Measure a trained run again, or on other data.",
    ("workdir",),
    ("data", "out", "config", *READING),
    "--workdir=runs/first",
    {"out": "DIR: for the results. By default they go into the workdir.", **_KERNEL_FILE},
    takes_overrides=True,
  ),
  "sweep": Verb(
    "Try a grid of settings, and make a run of the one that validates best.",
    ("workdir",),
    ("grid", *_TRAINING, *_JOB),
    "--data=features.npz --similar=similar.csv --grid=A=1,4 --grid=seed=0,1 --workdir=runs/grid",
    takes_overrides=True,
  ),
  "inspect": Verb(
    "Show what a data set holds, and what is skipped.",
    ("data",),
    ("json", "regions", *READING),
    "--data=annotations",
  ),
  "suggest": Verb(
    "Draft a similarity table from the names alone.",
    ("data", "out"),
    ("category", "overwrite", *READING),
    "--data=annotations --out=similar.csv",
    {"out": "FILE: the table.", "category": 'NAMES: as "a; b". By default, the rare names.'},
  ),
  "add": Verb(
    "Teach a trained run one more category, or learn from a gallery's marks.",
    ("workdir",),
    (
      "category",
      "like",
      "unlike",
      "description",
      "examples",
      "overwrite",
      "data",
      "config",
      *READING[1:],
    ),
    '--workdir=runs/first --category=serval --like="leopard; cat"',
    {
      "category": "NAME: the new category.",
      "data": "PATH: what was searched, if the marked images have moved or it is a feature file.",
      "overwrite": "Allow a name that the run already has.",
      **_KERNEL_FILE,
    },
  ),
  "rank": Verb(
    "Search photographs or annotated regions for a category.",
    ("workdir", "data", "category", "out"),
    ("top", "config", *READING[1:]),
    "--workdir=runs/first --data=photos --category=serval --out=found",
    {
      "data": "PATH: a folder of photographs, annotated data, or a feature file.",
      "out": "DIR: for ranking.csv, hits.json and gallery.html. It replaces an earlier search's.",
      **_KERNEL_FILE,
    },
  ),
  "match": Verb(
    "Give each image's names to its regions.",
    ("workdir", "data"),
    ("names", "out", "config", *READING),
    "--workdir=runs/first --data=annotations",
    {"out": "FILE: by default, matches.csv in the workdir.", **_KERNEL_FILE},
  ),
}


def parse(name: str, arguments: Sequence[str]) -> dict[str, str]:
  """Sets `FLAGS`. Returns the text of each --config.KEY, by key."""
  verb = VERBS[name]
  known = (*verb.required, *verb.optional)
  plain, overrides = [], {}
  words = iter(arguments)
  for word in words:
    flag, equals, value = word.lstrip("-").partition("=")
    if not word.startswith("-"):
      raise InputError(f"{word!r} belongs to no flag. Write --flag=value, and quote any spaces.")
    is_override = flag.startswith("config.") and verb.takes_overrides
    flag = flag if is_override else flag.replace("-", "_")
    if not is_override and flag not in known and flag.removeprefix("no") not in known:
      raise InputError(f"`{name}` has no flag --{flag}. {names.hint(flag, known)}")
    if not equals and flag.removeprefix("no") not in _SWITCHES:
      equals, value = "=", next(words, "")
    if equals and (not value or value.startswith("--")):
      raise InputError(f"--{flag} needs a value, as in --{flag}=VALUE.")
    if is_override:
      overrides[flag.removeprefix("config.")] = value
    else:
      plain.append(f"--{flag}{equals}{value}")
  FLAGS.unparse_flags()
  try:
    FLAGS([name, *plain])
  except flags.Error as error:
    raise InputError(f"Bad {error}.") from error
  if missing := [f"--{flag}" for flag in verb.required if not FLAGS[flag].value]:
    raise InputError(
      f"`{name}` needs {' and '.join(missing)}. For example: comparative-sim {name} {verb.example}"
    )
  return overrides


def usage(name: str | None = None) -> str:
  """Returns the help of one verb, or the list of verbs."""
  if name is None:
    return "\n".join(
      [
        "Learn object categories from few or no examples, by saying what they are like.",
        "\nUsage: comparative-sim VERB --flag=value ...\n",
        *(_entry(name, verb.job, 10) for name, verb in VERBS.items()),
        "\nTry the demo:    comparative-sim run --workdir=runs/demo",
        "A verb's flags:  comparative-sim VERB --help",
      ]
    )
  verb = VERBS[name]
  lines = [verb.job, f"\n  comparative-sim {name} {verb.example}"]
  for title, group in (("Required", verb.required), ("Optional", verb.optional)):
    lines.append(f"\n{title}:")
    for flag in group:
      text = verb.helps.get(flag, _LISTS.get(flag, FLAGS[flag].help))  # absl adds to a list's.
      value, _, text = ("", "", text) if flag in _SWITCHES else text.partition(": ")
      text = text[0].upper() + text[1:]
      default = f" Default: {FLAGS[flag].default}." if FLAGS[flag].default else ""
      lines.append(_entry(f"--{flag}{'=' if value else ''}{value}", text + default, 25))
  return "\n".join(lines)


def _entry(term: str, text: str, width: int) -> str:
  start = f"  {term:<{width}}"
  return textwrap.fill(text, 100, initial_indent=start, subsequent_indent=" " * len(start))
