import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from comparative_sim.cli import main, options

PROGRAM = [sys.executable, "-m", "comparative_sim"]


@pytest.mark.parametrize("verb", main.VERBS)
def test_help_lists_every_flag_and_its_example_parses(verb, capsys):
  assert main.execute([verb, "--help"]) == 0
  text, parser = capsys.readouterr().out, main.parser(verb)
  assert [flag for flag in parser.flags if not re.search(f"  --(no)?{flag}\\b", text)] == []
  assert parser.example in text
  assert main.parse(shlex.split(parser.example)[1:])[0] == verb
  assert main.execute([]) == 0
  assert f"\n  {verb} " in capsys.readouterr().out


def test_help_mistakes_and_inspect_do_not_wait_for_jax(tmp_path):
  (tmp_path / "rows.csv").write_text("name,size\ncat,1\ncat,2\ndog,3\n")
  program = """if True:
    import contextlib, io, sys
    from comparative_sim.cli import main
    with contextlib.redirect_stdout(io.StringIO()):
      for verb in main.VERBS:
        assert (main.execute([verb, "--help"]), main.execute([verb, "--typo"])) == (0, 1)
        assert "numpy" not in sys.modules, f"{verb} must import under epy.lazy_imports()"
    assert main.execute(["inspect", "--data=rows.csv", "--json"]) == 0
    assert "jax" not in sys.modules
  """
  done = subprocess.run([sys.executable, "-c", program], capture_output=True, cwd=tmp_path)
  assert done.returncode == 0, done.stderr.decode()
  found = json.loads(done.stdout)
  assert (found["regions"], found["names"]) == (3, {"cat": 2, "dog": 1})


@pytest.mark.parametrize(
  ("line", "expected"),
  [
    ("run --workdir a", {"workdir": Path("a")}),
    ("run -workdir=a -min-area 7", {"workdir": Path("a"), "min_area": 7}),
    ("--overwrite --workdir=a run", {"overwrite": True}),
    ("--workdir search run", {"workdir": Path("search")}),
    ("--workdir run run", {"workdir": Path("run")}),
    ("run --workdir=a --workdir=~/b", {"workdir": Path.home() / "b"}),
    ("run --workdir=a --overwrite --nooverwrite", {"overwrite": False}),
    ("run --workdir=a --overwrite=False --strict=1", {"overwrite": False, "strict": True}),
    ("run --workdir=a --config=sift --config.C -1e-3", {"overrides": {"C": -0.001}}),
    ("run --workdir=a '--config.aspects.a-b.rows=x y'", {"overrides": {"aspects.a-b.rows": "x y"}}),
    ("add --workdir=a --like=b --like 'c; d=e'", {"like": ["b", "c; d=e"]}),
    ("add --workdir=a --description -ish", {"description": "-ish"}),
    ("run --workdir=a --data=b --drop=c", {"inputs": [Path("b"), Path("c")]}),
  ],
)
def test_every_released_spelling_is_read(line, expected):
  _, args = main.parse(shlex.split(line))
  assert {flag: getattr(args, flag) for flag in expected} == expected


def test_a_switch_that_is_on_shows_how_to_turn_it_off():
  parser = options.Parser("look", "Looks.\n\ncomparative-sim look --nogallery")
  parser.switch("gallery", "Only the tables.", default=True)
  assert [parser.parse(words).gallery for words in ([], ["--nogallery"])] == [True, False]
  assert re.search("--nogallery +Only the tables", parser.format_help())


@pytest.mark.parametrize(("chosen", "expected"), [(None, "false"), ("true", "true")])
def test_the_command_line_takes_gpu_memory_as_it_needs_it(monkeypatch, tmp_path, chosen, expected):
  monkeypatch.setenv(name := "XLA_PYTHON_CLIENT_PREALLOCATE", chosen or "")
  if not chosen:
    monkeypatch.delenv(name)
  main.execute(["inspect", f"--data={tmp_path}"])
  assert os.environ[name] == expected


def test_the_command_line_keeps_compiled_programs(tmp_path):
  (tmp_path / "rows.csv").write_text("name,size\ncat,1\n")
  program = """if True:
    from comparative_sim.cli import main
    main.execute(["inspect", "--data=rows.csv"])
    import jax
    jax.jit(lambda x: x + 1)(1)
  """
  environment = {key: value for key, value in os.environ.items() if "_CACHE" not in key}
  environment["COMPARATIVE_SIM_CACHE"] = str(tmp_path)
  subprocess.run([sys.executable, "-c", program], env=environment, cwd=tmp_path, check=True)
  assert list((tmp_path / "compiled").iterdir())


@pytest.mark.parametrize(
  ("words", "expected"),
  [
    ("rnak", "'rank'"),
    ("--workdir=a", "needs a verb"),
    ("run", "needs --workdir"),
    ("run --workdir", "needs a value"),
    ("run --workdir=a stray", "belongs to no flag"),
    ("inspect --data=a --top=3", "has no flag --top"),
    ("inspect --data=a --config.A=3", "has no flag --config.A"),
    ("inspect --dat=a", "'data'"),
    ("inspect --data --json", "needs a value"),
    ("inspect --data=a --nodata", "has no flag --nodata"),
    ("inspect --data=a --json=maybe", "true or false"),
    ("inspect --data=a --min_area=-1", "--min_area: '-1' is not a whole number of at least 0"),
    ("run --workdir=a --process_id=0", "needs --coordinator"),
    ("run --workdir=a --strict", "--data, which is missing"),
    ("run --workdir=a --similar=b", "need --data"),
  ],
)
def test_a_mistyped_command_gets_one_message(words, expected, capsys, tmp_path, monkeypatch):
  monkeypatch.chdir(tmp_path)
  assert main.execute(words.split()) == main.BAD_INPUT
  assert expected in capsys.readouterr().err
  assert not list(tmp_path.iterdir())


def test_ctrl_c_ends_cleanly(tmp_path):
  program = (
    "import signal; from comparative_sim.cli import main;"
    "signal.signal(signal.SIGINT, signal.default_int_handler);"  # A background job ignores it.
    "main.main()"
  )
  command = [sys.executable, "-c", program, "run", f"--workdir={tmp_path}"]
  with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
    assert any("demo" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    rest = process.stderr.read()
  assert process.returncode == main.INTERRUPTED
  assert "Interrupted" in rest
  assert "Traceback" not in rest
