import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from comparative_sim.features import devices, dinov2, proposers, transformer
from comparative_sim.features.columns import dequantised
from comparative_sim.features.devices import arithmetic  # `tiny_presets` replaces the module's.
from comparative_sim.features.networks import Networks


@pytest.mark.parametrize(
  ("device", "flags", "expected"),
  [
    ({"platform": "cpu"}, "flags\t: avx2 avx512f\n", "float32"),
    ({"platform": "cpu"}, "flags\t: avx2 avx512_bf16\n", "bfloat16"),
    ({"platform": "cpu"}, "flags\t: amx_bf16 amx_tile\n", "bfloat16"),
    ({"platform": "cpu"}, None, "float32"),
    ({"platform": "gpu", "compute_capability": "7.5"}, "amx_bf16", "float32"),
    ({"platform": "gpu", "compute_capability": "12.0"}, None, "bfloat16"),
  ],
)
def test_bfloat16_is_chosen_where_it_is_native(device, flags, expected, monkeypatch, tmp_path):
  monkeypatch.setattr(jax, "local_devices", lambda: [types.SimpleNamespace(**device)])
  monkeypatch.setattr(devices, "_CPU_INFO", tmp_path / "cpuinfo")
  if flags:
    (tmp_path / "cpuinfo").write_text(flags)
  assert arithmetic.__wrapped__().name == expected


@pytest.mark.parametrize("is_real", [False, True])
def test_vectors_in_bfloat16_can_share_an_index(
  is_real, request, pictures, index_parts, monkeypatch
):
  """It also shows that XLA has a kernel for each product, which it does not check in advance."""
  if is_real:
    request.getfixturevalue("real_presets")
    arrays = np.eye(512, 256), np.eye(8, 256)  # Reading the vocabulary would take ten seconds.
    monkeypatch.setattr(proposers, "_text_arrays", lambda model: arrays)
  networks, chosen = Networks.create("default"), pictures[:1] if is_real else pictures
  exact = index_parts(networks, chosen)
  monkeypatch.setattr(devices, "arithmetic", lambda: np.dtype(jnp.bfloat16))
  places = [{name: parts[name] for name in ("boxes", "crops")} for parts in exact]
  rough = index_parts(networks, chosen, places)
  for name in (name for column in networks.columns for name in column.parts):
    a, b = (np.vstack([dequantised(parts[name]) for parts in each]) for each in (exact, rough))
    cosines = (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    assert cosines.min(initial=1) > 0.998 and ((a != b).any() or not len(a)), name


def test_every_product_of_a_block_takes_bfloat16_and_gives_float32(tiny_presets):
  dtype = np.dtype(jnp.bfloat16)
  encoder = dinov2.load(tiny_presets["dinov2"]).encoder.astype(dtype)
  given = encoder.blocks[0], np.ones((16, 2, 32), np.float32), None, 2, encoder.activation
  lines = transformer._compiled_block(dtype).lower(*given).as_text().splitlines()
  products = [line for line in lines if "dot_general" in line]
  assert len(products) == 8
  assert all(line.count("xbf16>") == 2 and line.endswith("xf32>") for line in products)


@pytest.mark.parametrize("tokens", [64, 196, 5000])
def test_batches_cover_everything_in_few_shapes(tokens):
  sizes = set()
  for count in range(70):
    batches = [range(count)[batch] for batch in devices.batches(count, tokens)]
    assert [number for batch in batches for number in batch] == list(range(count))
    sizes |= set(map(len, batches))
  assert sizes <= {1, 2, 4, 8, 16, 32, 64}
