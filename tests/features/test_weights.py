"""The hub is a small server on this computer."""

import hashlib
import http.server
import json
import logging
import os
import re
import shutil
import socket
import threading
import time
import types
from pathlib import Path

import huggingface_hub.constants
import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy
from comparative_sim.configs import index as presets

from comparative_sim.errors import InputError
from comparative_sim.features import descriptors, dinov2, extraction, owlvit, weights
from comparative_sim.features.networks import Networks
from comparative_sim.features.picture import Picture
from comparative_sim.photos import parallel
from tests.networks import pattern

FIRST, SECOND = "1" * 40, "2" * 40
PREPROCESSOR = "preprocessor_config.json"


class Hub(http.server.BaseHTTPRequestHandler):
  """Serves `server.commits`, which are folders, under any name but "maker/other".

  For a file that it lacks, a mirror answers a plain 404, where the hub says what is missing.
  """

  def do_HEAD(self):
    self.server.requests.append(self.path)
    _, _, name, _, wanted, filename = self.path.split("/")
    commit = self.server.main if wanted == "main" or self.server.has_only_main else wanted
    path = self.server.commits[commit] / filename
    content = path.read_bytes() if path.exists() and name != "other" else b""
    fault = self.server.faults.pop(0) if self.server.faults else None
    if fault == "slow":
      self.connection.recv(1)  # Until the client gives up.
      return b""
    if fault or (not content and self.server.is_mirror):
      self.send_error(fault or 404)
      return b""
    self.send_response(200 if content else 404)
    if not content:
      self.send_header("X-Error-Code", "RepoNotFound" if name == "other" else "EntryNotFound")
    self.send_header("Content-Length", len(content))
    self.send_header("ETag", hashlib.sha256(content).hexdigest())
    self.send_header("X-Repo-Commit", commit)
    self.end_headers()
    return content

  def do_GET(self):
    self.wfile.write(self.do_HEAD())

  def log_message(self, *_):
    pass


@pytest.fixture
def use_port(tmp_path, monkeypatch):
  def use(port):
    address = f"http://127.0.0.1:{port}"
    clock = types.SimpleNamespace(**vars(time) | {"sleep": lambda _: None})
    monkeypatch.setattr("huggingface_hub.utils._http.time", clock)  # It waits between tries.
    for name, value in {
      "ENDPOINT": address,
      "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
      "HF_HUB_CACHE": str(tmp_path / "hub"),
      "HF_HUB_OFFLINE": False,
    }.items():
      monkeypatch.setattr(huggingface_hub.constants, name, value)

  return use


@pytest.fixture
def hub(use_port, tiny_dinov2):
  with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
    server.requests, server.main, server.commits = [], FIRST, {FIRST: tiny_dinov2}
    server.faults, server.is_mirror, server.has_only_main = [], True, False
    use_port(server.server_port)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.shutdown()


def create(model, kind="dinov2"):
  settings = {"pixels": 64 * 196} if kind == "dinov2" else {}
  return descriptors.create(kind, {"model": str(model), **settings}, [], 0)


def rows(descriptor, photo):
  return extraction.region_rows(Picture(photo), descriptor)


def copy(folder, name="copy", files=()):
  """Returns a copy of the folder, with more settings in some of its JSON files."""
  copied = shutil.copytree(folder, folder.with_name(name))
  for filename, settings in dict(files).items():
    path = copied / filename
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))
  return copied


def test_a_download_is_announced_and_then_the_hub_is_left_alone(
  hub, caplog, monkeypatch, tiny_dinov2
):
  safetensors.numpy.save_file({"zeros": np.zeros(3_000_000, "u1")}, tiny_dinov2 / weights.TENSORS)
  with caplog.at_level(logging.INFO, "comparative_sim"):
    first = create("maker/model").fingerprint
    hub.requests.clear()
    # To make its headers, the client asks the hub for a list, once in a process.
    monkeypatch.delattr("huggingface_hub.file_download.build_hf_headers")
    assert create("maker/model").fingerprint == first and not hub.requests
  assert caplog.text.count("Downloading model.safetensors of maker/model (3 MB)") == 1


def test_an_index_says_how_much_it_downloads_before_it_starts(
  hub, tiny_presets, caplog, monkeypatch
):
  commits = {family: str(n) * 40 for n, family in enumerate(tiny_presets, 5)}
  hub.commits = {commits[family]: Path(folder) for family, folder in tiny_presets.items()}
  monkeypatch.setattr(
    presets, "MODELS", {f: f"maker/{f}@{commit}" for f, commit in commits.items()}
  )
  size = weights._size
  monkeypatch.setattr(weights, "_size", lambda *file: size(*file) and size(*file) * 10**4)
  total = sum((folder / weights.TENSORS).stat().st_size for folder in hub.commits.values()) / 1e5
  with caplog.at_level(logging.INFO, "comparative_sim"):
    first = Networks.create().columns
    hub.requests.clear()
    assert Networks.create().columns == first and not hub.requests
  assert caplog.text.count(f"{total:.1f} GB in all") == 1
  assert caplog.text.index("GB in all") < caplog.text.index("Downloading model.safetensors")


def test_an_index_with_no_hub_and_no_weights_names_the_ways_out(hub, monkeypatch):
  monkeypatch.setattr(presets, "MODELS", dict.fromkeys(presets.MODELS, owlvit.MODEL))
  monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
  with pytest.raises(weights.Unavailable, match=r"Cannot download.*a folder.*--preset=windows"):
    Networks.create()


def test_a_saved_model_keeps_its_commit_when_the_hub_moves_on(hub, tiny_dinov2, photos, tmp_path):
  saved = create("maker/model")
  assert (saved.model, weights.revision("maker/model")) == (f"maker/model@{FIRST}", FIRST)
  expected = rows(saved, photos[0])
  hub.main = SECOND
  hub.commits[SECOND] = copy(tiny_dinov2, files={"config.json": {"layer_norm_eps": 1}})
  shutil.rmtree(tmp_path / "hub")
  assert not np.allclose(rows(create("maker/model"), photos[0]), expected)
  restored = descriptors.from_state(*descriptors.to_state(saved))
  np.testing.assert_array_equal(restored.describe(Picture(photos[0]), photos[0].regions), expected)


def test_a_built_in_model_is_fetched_at_its_pin(hub, tiny_dinov2):
  commit = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
  hub.commits = {commit: tiny_dinov2}
  assert weights.revision(dinov2.MODEL) == commit and not hub.requests
  assert create(f"{dinov2.MODEL}@{commit}").model == create(dinov2.MODEL).model == dinov2.MODEL
  assert all(commit in request for request in hub.requests)


def test_a_copy_of_a_built_in_model_is_that_model(real_dinov2, tmp_path):
  for name in ("config.json", PREPROCESSOR, weights.TENSORS):
    (tmp_path / name).symlink_to(weights.fetch(real_dinov2, name))
  assert weights.revision(str(tmp_path)) == weights.revision(real_dinov2)
  assert create(tmp_path).fingerprint == create(real_dinov2).fingerprint


@pytest.mark.parametrize("is_mirror", [False, True])
def test_files_that_a_model_lacks_are_asked_for_once(hub, tiny_presets, monkeypatch, is_mirror):
  folder = shutil.copytree(tiny_presets["siglip"], hub.commits[FIRST].with_name("siglip2"))
  (folder / PREPROCESSOR).unlink()  # Nor has it the first SigLIP's tokenizer, which is tried first.
  hub.is_mirror, hub.commits[FIRST] = is_mirror, folder
  first = Networks.create("whole", encoder="maker/model")
  monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
  assert Networks.create("whole", encoder="maker/model").columns == first.columns


@pytest.mark.parametrize("model", ["maker/model", f"maker/model@{FIRST}"])
@pytest.mark.parametrize("fault", [503, "slow"])
def test_a_download_gets_past_a_bad_answer_to_any_question(hub, monkeypatch, model, fault):
  monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_ETAG_TIMEOUT", 0.05)
  for filename in ("config.json", weights.TENSORS):
    hub.faults = [fault]
    path = weights.fetch(model, filename)
    assert not hub.faults and path.read_bytes() == (hub.commits[FIRST] / filename).read_bytes()


def test_a_hub_that_is_down_does_not_pass_for_one_without_the_file(hub):
  usual = weights.Preprocessing((0,) * 3, (1,) * 3)
  hub.commits[FIRST] = copy(hub.commits[FIRST], files={PREPROCESSOR: {"resample": 0}})
  weights.fetch("maker/model", "config.json")
  hub.faults = [503] * 100
  with pytest.raises(weights.Unavailable, match=f"Cannot download {PREPROCESSOR}.*503"):
    weights.preprocessing("maker/model", usual)
  hub.faults = []
  assert weights.preprocessing("maker/model", usual).resample == 0


def test_another_commit_is_not_taken_for_the_pinned_one(hub):
  pinned = weights.PINS[dinov2.MODEL].commit
  hub.has_only_main = True
  for _ in range(2):
    with pytest.raises(weights.Unavailable, match=f"{pinned}, and offers {FIRST}"):
      create(dinov2.MODEL)
  assert create(f"{dinov2.MODEL}@{FIRST}").revision == FIRST


@pytest.mark.parametrize("filename", ["config.json", weights.TENSORS])
def test_the_advice_mends_a_damaged_download(hub, filename):
  path = weights.fetch(model := f"maker/model@{FIRST}", filename)
  path.write_bytes((sound := path.read_bytes())[:-9])

  def load():
    with weights.tensors(dinov2.fetch(model)):
      pass

  with pytest.raises(weights.Unavailable, match=f"Cannot read {filename}") as error:
    load()
  Path(re.search(r"Delete (.*) and download", str(error.value))[1]).unlink()
  load()
  assert path.read_bytes() == sound


@pytest.mark.parametrize("is_mirror", [False, True])
def test_an_unknown_model_is_named(hub, is_mirror):
  hub.is_mirror = is_mirror
  with pytest.raises(weights.Unavailable, match=r"maker/other.*404.*--config=sift"):
    create("maker/other")


@pytest.mark.parametrize("model", [owlvit.MODEL, "maker/model"])
@pytest.mark.parametrize("fault", ["offline", "refused", "timed out"])
def test_without_a_hub_the_cause_and_the_ways_out_are_named(use_port, monkeypatch, model, fault):
  monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_ETAG_TIMEOUT", 0.02)
  monkeypatch.setattr("huggingface_hub.file_download._ETAG_RETRY_TIMEOUT", 0.02)
  with socket.socket() as silent:
    silent.bind(("127.0.0.1", 0))
    use_port(silent.getsockname()[1])
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", fault == "offline")
    if fault == "timed out":
      silent.listen()
    with pytest.raises(weights.Unavailable, match=f"{model}.*{fault}.*=sift.*--preset=windows"):
      owlvit.fetch(model)


@pytest.mark.parametrize(
  ("kind", "config", "message"),
  [
    ("siglip", {"model_type": "siglip2"}, "of the type 'siglip2'"),
    ("dinov2", {"model_type": "siglip"}, "of the type 'siglip'.*'dinov2'"),
    ("dinov2", {"model_type": "dinov2_with_registers"}, "'dinov2_with_registers'"),
    ("dinov2", {"qkv_bias": False}, "qkv_bias = False"),
    ("dinov2", {"hidden_act": "relu"}, "hidden_act = relu"),
  ],
)
def test_what_is_not_supported_is_refused_before_the_download(hub, kind, config, message):
  hub.commits[FIRST] = copy(hub.commits[FIRST], files={"config.json": config})
  with pytest.raises(InputError, match=f"maker/model.*{message}"):
    create("maker/model", kind)
  assert not any("safetensors" in request for request in hub.requests)


@pytest.mark.parametrize("is_mirror", [False, True])
def test_a_sharded_classifier_gives_its_backbone_s_rows(
  hub, tiny_dinov2, photos, monkeypatch, is_mirror
):
  hub.is_mirror = is_mirror
  folder = hub.commits[FIRST] = copy(tiny_dinov2)
  backbone = safetensors.numpy.load_file(folder / weights.TENSORS)
  (folder / weights.TENSORS).unlink()
  tensors = {f"dinov2.{name}": value for name, value in backbone.items()}
  tensors["classifier.weight"] = np.ones((3, 32), "f4")
  places = {name: f"model-{n % 2}.safetensors" for n, name in enumerate(tensors)}
  for shard in set(places.values()):
    part = {name: value for name, value in tensors.items() if places[name] == shard}
    safetensors.numpy.save_file(part, folder / shard)
  (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
  for model in (folder, "maker/model"):
    np.testing.assert_array_equal(
      rows(create(model), photos[0]), rows(create(tiny_dinov2), photos[0])
    )
  monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
  assert len(weights.fetch_tensors("maker/model")) == 2


@pytest.mark.parametrize("dtype", [np.float16, jnp.bfloat16])
def test_half_precision_weights_are_read(tmp_path, dtype):
  safetensors.numpy.save_file({"x": np.array([1.5, -2], dtype)}, tmp_path / weights.TENSORS)
  with weights.tensors(str(tmp_path)) as read:
    np.testing.assert_array_equal(read("x"), np.float32([1.5, -2]), strict=True)
    with pytest.raises(weights.Unavailable, match="no tensor y: this variant is not supported"):
      read("y")


@pytest.mark.parametrize(
  ("settings", "expected"),
  [
    (
      {"image_mean": [0.1, 0.2, 0.3], "image_std": 0.5},
      (pattern(28, 28) / 255 - [0.1, 0.2, 0.3]) * 2,
    ),
    ({"do_normalize": False, "image_mean": [9, 9, 9]}, pattern(28, 28) / 255),
    ({"do_rescale": False, "image_mean": 100, "image_std": 50}, pattern(28, 28) / 50 - 2),
    ({"rescale_factor": 1 / 128, "image_mean": 1, "image_std": 1}, pattern(28, 28) / 128 - 1),
  ],
)
def test_pixels_are_normalised_as_the_preprocessor_says(tiny_dinov2, settings, expected):
  network = dinov2.load(str(copy(tiny_dinov2, files={PREPROCESSOR: settings})))
  plain = network._replace(preprocessing=weights.Preprocessing((0,) * 3, (1 / 255,) * 3))
  found = dinov2.encode(network, pattern(28, 28))[1]
  np.testing.assert_allclose(found, dinov2.encode(plain, expected)[1], atol=1e-4)


@pytest.mark.parametrize("kind", ["dinov2", "siglip"])
@pytest.mark.parametrize("settings", [{"image_mean": [0, 0, 0]}, {"resample": 0}])
def test_the_preprocessor_changes_new_rows_but_not_a_first_format_model_s(
  request, photos, kind, settings
):
  folder = request.getfixturevalue(f"tiny_{kind}")
  usual, tuned = create(folder, kind), create(copy(folder, files={PREPROCESSOR: settings}), kind)
  assert not np.allclose(rows(tuned, photos[0]), rows(usual, photos[0]), atol=1e-3)
  state = descriptors.to_state(tuned)[0] | {"version": 1}
  del state["revision"], state["reads_preprocessor"], state["reads_processor"]
  old = descriptors.from_state(state, {})
  for saved in (old, descriptors.from_state(*descriptors.to_state(old))):
    np.testing.assert_array_equal(rows(saved, photos[0]), rows(usual, photos[0]))


def test_a_processor_s_settings_count_but_not_for_a_model_saved_without_them(tiny_siglip, photos):
  settings = {"image_mean": [0, 0, 0], "resample": 0}
  older = copy(tiny_siglip, "older", {PREPROCESSOR: settings})
  newer = copy(tiny_siglip, "newer", {"processor_config.json": {"image_processor": settings}})
  usual, older, newer = (create(folder, "siglip") for folder in (tiny_siglip, older, newer))
  restored = descriptors.from_state(*descriptors.to_state(newer))
  np.testing.assert_array_equal(rows(restored, photos[0]), rows(older, photos[0]))
  state = descriptors.to_state(newer)[0] | {"revision": usual.revision}
  del state["reads_processor"]
  saved = descriptors.from_state(state, {})
  np.testing.assert_array_equal(rows(saved, photos[0]), rows(usual, photos[0]))


@pytest.mark.parametrize("as_pairs", [True, False])
def test_a_detector_s_tokenizer_may_be_one_file(tiny_owlvit, as_pairs):
  lines = (tiny_owlvit / "merges.txt").read_text().splitlines()[1:]
  pieces = json.loads((tiny_owlvit / "vocab.json").read_text())
  model = {"vocab": pieces, "merges": [line.split() if as_pairs else line for line in lines]}
  folder = copy(tiny_owlvit, files={"tokenizer.json": {"model": model}})
  assert weights.revision(str(folder)) == weights.revision(str(tiny_owlvit))
  (folder / "vocab.json").unlink(), (folder / "merges.txt").unlink()
  found = owlvit.tokenize(owlvit.fetch(str(folder)), "A photo of it")
  assert found[1:-1] == tuple(pieces[p] for p in ("a</w>", "photo</w>", "of</w>", "i", "t</w>"))


def test_the_detector_follows_its_preprocessor(tiny_owlvit):
  tuned = copy(tiny_owlvit, files={PREPROCESSOR: {"image_mean": 0, "image_std": 1}})
  detector = owlvit.load_detector(str(tuned))
  white, pixels = weights.Preprocessing((-1,) * 3, (1,) * 3), np.zeros((192, 192, 3), np.uint8)
  expected = owlvit.detect(detector._replace(preprocessing=white), pixels)
  np.testing.assert_array_equal(owlvit.detect(detector, pixels + 255).boxes, expected.boxes)


@pytest.mark.parametrize("settings", [{"image_std": 0}, {"image_mean": [1, 2]}, {"resample": "a"}])
def test_a_senseless_preprocessor_is_named(tiny_dinov2, settings):
  with pytest.raises(InputError, match=f"Cannot use .*{PREPROCESSOR}"):
    create(copy(tiny_dinov2, files={PREPROCESSOR: settings}))


def test_a_folder_is_stored_by_its_full_path(tiny_dinov2, monkeypatch):
  monkeypatch.chdir(tiny_dinov2.parent)
  descriptor = descriptors.create("dinov2", {"model": tiny_dinov2.name}, [], 0)
  assert descriptor.model == str(tiny_dinov2.resolve())


def test_a_folder_is_known_by_its_content_which_is_read_once(tiny_dinov2, photos, monkeypatch):
  saved, copied = create(tiny_dinov2), create(copy(tiny_dinov2))
  assert (copied.revision, copied.fingerprint) == (saved.revision, saved.fingerprint)
  with monkeypatch.context() as patch:
    weights._file_digest.cache_clear()  # As in a new process.
    patch.delattr(hashlib, "file_digest")
    assert weights.revision(str(tiny_dinov2)) == saved.revision
  path = tiny_dinov2 / weights.TENSORS
  status = path.stat()
  path.write_bytes(path.read_bytes()[:-4] + bytes(4))
  os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
  assert create(tiny_dinov2).fingerprint != saved.fingerprint
  with pytest.raises(InputError, match="not those that this model was trained on"):
    rows(descriptors.from_state(*descriptors.to_state(saved)), photos[0])


@pytest.mark.parametrize("filename", ["config.json", weights.TENSORS])
def test_a_damaged_or_missing_file_is_named(tiny_dinov2, filename):
  path = tiny_dinov2 / filename
  path.write_bytes(path.read_bytes()[:-9])
  with pytest.raises(weights.Unavailable, match=f"Cannot read .*{filename}"):
    dinov2.load(str(tiny_dinov2))
  path.unlink()
  with pytest.raises(weights.Unavailable, match=f"no file .*{filename}"):
    dinov2.load(str(tiny_dinov2))


def test_threads_share_one_copy_of_a_network(tiny_dinov2):
  first, *others = parallel.imap(dinov2.load, [str(tiny_dinov2)] * 4)
  assert all(other is first for other in others)
