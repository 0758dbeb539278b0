"""Two real processes on loopback."""

import contextlib
import os
import socket
import subprocess
import sys

import numpy as np
import pytest


@pytest.fixture
def launch(cli):
  with socket.socket() as probe:
    probe.bind(("127.0.0.1", 0))
    address = f"127.0.0.1:{probe.getsockname()[1]}"
  environment = {**os.environ, "JAX_PLATFORMS": "cpu"}
  with contextlib.ExitStack() as stack:

    def start(number, **flags):
      words = cli.words("run", coordinator=address, num_processes=2, process_id=number, **flags)
      process = subprocess.Popen(
        [sys.executable, "-m", "comparative_sim", *words],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
      )
      stack.enter_context(process)
      stack.callback(process.kill)
      return process

    yield lambda **flags: [start(number, **flags) for number in range(2)]


def test_two_processes_equal_one(launch, photo_job, photo_run, results, tmp_path):
  processes = launch(workdir=tmp_path / "run", **photo_job)
  first, second = (process.communicate(timeout=300)[0] for process in processes)
  assert [process.returncode for process in processes] == [0, 0], first + second
  assert "describes 80 of the images" in second
  assert ("report.html" in first, "report.html" in second) == (True, False)
  together, alone = (results(path).scores() for path in (tmp_path / "run", photo_run))
  np.testing.assert_allclose(together["comparative"], alone["comparative"], atol=2e-3)


def test_a_death_ends_the_other_and_spares_the_checkpoint(launch, photo_job, photo_run, results):
  before = results(photo_run / "checkpoint").files()
  first, second = launch(workdir=photo_run, overwrite=True, **photo_job)
  assert any("Read " in line for line in second.stdout)
  second.kill()
  first.communicate(timeout=300)
  assert first.returncode != 0
  assert results(photo_run / "checkpoint").files() == before
