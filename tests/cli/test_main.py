import json
import shlex
import signal
import subprocess
import sys

import pytest

from comparative_sim.cli import main, options

PROGRAM = [sys.executable, "-m", "comparative_sim"]


@pytest.mark.parametrize("verb", options.VERBS)
def test_help_lists_every_flag_and_its_example_parses(verb, capsys):
  assert main.execute([verb, "--help"]) == 0
  text = capsys.readouterr().out
  entry = options.VERBS[verb]
  assert [flag for flag in (*entry.required, *entry.optional) if f"  --{flag}" not in text] == []
  options.parse(verb, shlex.split(entry.example))


def test_help_and_inspect_do_not_wait_for_jax(tmp_path):
  (tmp_path / "rows.csv").write_text("name,size\ncat,1\ncat,2\ndog,3\n")
  for words in (["--help"], ["inspect", f"--data={tmp_path / 'rows.csv'}", "--json"]):
    command = [sys.executable, "-X", "importtime", *PROGRAM[1:], *words]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "comparative_sim.cli" in done.stderr
    assert "jax" not in done.stderr
  found = json.loads(done.stdout)
  assert (found["regions"], found["names"]) == (3, {"cat": 2, "dog": 1})


@pytest.mark.parametrize(
  ("words", "expected"),
  [
    ("rnak", "'rank'"),
    ("--workdir=a", "needs a verb"),
    ("run", "needs --workdir"),
    ("run --workdir", "needs a value"),
    ("run --workdir=a stray", "belongs to no flag"),
    ("inspect --data=a --top=3", "has no flag --top"),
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
