import os
import socket
import subprocess
import sys

import numpy as np

from comparative_sim.cli import main
from tests import trap_frames
from tests.index.helpers import draw, shown


def test_the_command_adds_a_folder_accounts_for_its_files_and_removes_it(boxed, capsys):
  draw(boxed / "december/new.png", 9)
  draw(boxed / "december/copy.png", 0)
  (boxed / "december/damaged.jpg").write_bytes(b"\xff\xd8")
  words = ["index", f"--data={boxed / 'december'}", f"--index={boxed / 'my.index'}"]
  assert main.execute(words) == 0
  said = " ".join(capsys.readouterr().out.split())
  for part in ("4 photographs, 1 of them", "count once: 1.", "be read: 1.", "not_shown.csv"):
    assert part in said
  assert shown(boxed.open()) == ["0.png", "1.png", "2.png", "december/new.png"]
  assert main.execute([*words, "--remove"]) == 0
  assert shown(boxed.open()) == ["0.png", "1.png", "2.png"]
  assert len(list((boxed / "december").iterdir())) == 3


def test_a_job_of_two_processes_with_two_devices_each_makes_the_same_index(boxed):
  trap_frames.save(boxed / "photos/trap", trap_frames.walk()[0], day=1)
  boxed.update()
  with socket.socket() as probe:
    probe.bind(("127.0.0.1", 0))
    address = f"127.0.0.1:{probe.getsockname()[1]}"
  flags = {"data": boxed / "photos", "index": boxed / "job.index"}
  flags |= {"coordinator": address, "num_processes": 2}
  words = [sys.executable, "-m", "comparative_sim", "index"]
  words += [f"--{flag}={value}" for flag, value in flags.items()]
  environment = {**os.environ, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
  job = [subprocess.Popen([*words, f"--process_id={n}"], env=environment) for n in range(2)]
  try:
    assert [process.wait(300) for process in job] == [0, 0]
  finally:
    for process in job:
      process.kill()
  together, alone = (
    {each.photo.id: found.records_of(each.number) for each in found.photographs(range(8))}
    for found in (boxed.open(name).snapshot() for name in ("job.index", "my.index"))
  )
  for name, parts in alone.items():
    assert together[name].keys() == parts.keys()
    for part, field, tolerance in (
      ("boxes", "objectness", 0.02),
      ("meaning.whole", "values", 2),
      ("meaning.crops", "values", 2),
    ):
      np.testing.assert_allclose(together[name][part][field], parts[part][field], atol=tolerance)
