"""The hub is a small server on this computer."""

import hashlib
import http.server
import logging
import os
import threading

import huggingface_hub
import pytest

from comparative_sim.errors import InputError
from comparative_sim.features import descriptors, dinov2, parallel, weights

CONTENT = bytes(3_000_000)


class Hub(http.server.BaseHTTPRequestHandler):
  def do_HEAD(self):
    self.server.requests += 1
    found = self.path == "/maker/model/resolve/main/model.safetensors"
    self.send_response(200 if found else 404)
    self.send_header("Content-Length", len(CONTENT) if found else 0)
    self.send_header("ETag", hashlib.sha256(CONTENT).hexdigest())
    self.send_header("X-Repo-Commit", "0" * 40)
    self.end_headers()
    return found

  def do_GET(self):
    if self.do_HEAD():
      self.wfile.write(CONTENT)

  def log_message(self, *_):
    pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
  with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
    server.requests = 0
    address = f"http://127.0.0.1:{server.server_port}"
    for name, value in {
      "ENDPOINT": address,
      "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
      "HF_HUB_CACHE": str(tmp_path / "hub"),
      "HF_HUB_OFFLINE": False,
    }.items():
      monkeypatch.setattr(huggingface_hub.constants, name, value)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.shutdown()


def test_a_download_is_announced_and_then_the_hub_is_left_alone(hub, caplog):
  with caplog.at_level(logging.INFO, "comparative_sim"):
    path = weights.fetch("maker/model", weights.TENSORS)
    hub.requests = 0
    assert weights.fetch("maker/model", weights.TENSORS) == path
  assert path.read_bytes() == CONTENT and hub.requests == 0
  assert caplog.text.count("Downloading model.safetensors of maker/model (3 MB)") == 1


def test_an_unknown_model_is_named(hub):
  with pytest.raises(weights.Unavailable, match=r"maker/other.*404.*--config=sift"):
    descriptors.create("dinov2", {"model": "maker/other"}, [], 0)


def test_without_a_network_the_cause_and_the_way_out_are_named(hub, monkeypatch):
  monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
  with pytest.raises(weights.Unavailable, match=r"dinov2-small.*offline.*--config=sift"):
    descriptors.create("dinov2", {}, [], 0)


def test_a_folder_is_stored_by_its_full_path(tiny_dinov2, monkeypatch):
  monkeypatch.chdir(tiny_dinov2.parent)
  descriptor = descriptors.create("dinov2", {"model": tiny_dinov2.name}, [], 0)
  assert descriptor.model == str(tiny_dinov2.resolve())


def test_new_weights_in_a_folder_retire_its_cached_rows(tiny_dinov2):
  def fingerprint():
    return descriptors.create("dinov2", {"model": str(tiny_dinov2)}, [], 0).fingerprint

  before = fingerprint()
  os.utime(tiny_dinov2 / weights.TENSORS, (0, 0))
  assert fingerprint() != before


@pytest.mark.parametrize("filename", ["config.json", weights.TENSORS])
def test_a_damaged_or_missing_file_is_named(tiny_dinov2, filename):
  path = tiny_dinov2 / filename
  path.write_bytes(path.read_bytes()[:-9])
  with pytest.raises(weights.Unavailable, match=f"Cannot read .*{filename}"):
    dinov2.load(str(tiny_dinov2))
  path.unlink()
  with pytest.raises(weights.Unavailable, match=f"no file .*{filename}"):
    dinov2.load(str(tiny_dinov2))


def test_a_model_of_another_family_is_refused(tiny_siglip):
  with pytest.raises(InputError, match=r"of the type 'siglip'.*'dinov2'"):
    descriptors.create("dinov2", {"model": str(tiny_siglip)}, [], 0)


def test_threads_share_one_copy_of_a_network(tiny_dinov2):
  first, *others = parallel.imap(dinov2.load, [str(tiny_dinov2)] * 4)
  assert all(other is first for other in others)
