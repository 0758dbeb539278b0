"""Two real processes on loopback."""

import contextlib
import os
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest

# Joins a job on a host that pretends to have five GPUs, prints its own, and waits.
JOIN = """
import sys, time, jax
from comparative_sim.features import processes
processes._count_gpus = lambda: 5
processes.join(sys.argv[1], 3, int(sys.argv[2]))
print("GPUs", jax.config.read("jax_cuda_visible_devices"), flush=True)
time.sleep(300)
"""


@pytest.fixture
def address():
  with socket.socket() as probe:
    probe.bind(("127.0.0.1", 0))
    return f"127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture
def launch(cli, address):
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


def test_neighbours_split_the_gpus_and_sigterm_ends_a_process(address):
  with contextlib.ExitStack() as stack:
    processes = []
    for number, own in enumerate([{}, {"JAX_LOCAL_DEVICE_IDS": "4"}, {}]):
      command = [sys.executable, "-c", JOIN, address, str(number)]
      environment = {**os.environ, "JAX_PLATFORMS": "cpu", **own}
      process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
      processes.append(stack.enter_context(process))
      stack.callback(process.kill)
    lines = [next(line for line in each.stdout if "GPUs" in line) for each in processes]
    assert [line.split()[-1] for line in lines] == ["0,1", "4", "2,3"]
    processes[2].terminate()
    assert processes[2].wait(20) == -signal.SIGTERM
