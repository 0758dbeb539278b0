"""The config `best`, from training to a search, on tiny random networks."""

import comparative_sim as cs
from comparative_sim.features import siglip


def test_the_name_is_fused_and_only_a_shortlist_is_encoded(
  cli, demo, results, tiny_dinov2, tiny_siglip, tmp_path, monkeypatch
):
  flags = {
    "config.aspects.general.settings.model": tiny_dinov2,
    "config.aspects.general.settings.pixels": 112 * 84,
    "config.aspects.name.settings.model": tiny_siglip,
    "config.budget": 256,
    "config.tune": False,
  }
  run = tmp_path / "run"
  cli.run(config="best", data=demo.data, similar=demo.similar, workdir=run, **flags)
  metrics = results(run).metrics()
  assert set(metrics["fusion"]) == {"general", "name", "neighbours"}
  assert {"name", "undiscounted"} <= set(metrics["methods"])
  assert "at most 3 test regions a name" in metrics["notes"][-1]

  crops, embed = [], siglip.embed_images
  monkeypatch.setattr(
    siglip, "embed_images", lambda tower, batch: crops.extend(batch) or embed(tower, batch)
  )
  cli.add(workdir=run, category="serval", like="leopard", description="with long ears")
  assert cs.load(run).table[-1].aspects["neighbours"].similar
  for _ in range(2):
    cli.rank(workdir=run, data=demo.photos, category="serval", top=5, out=tmp_path / "found")
    assert len(crops) == 64
  assert len(results(tmp_path / "found").rows("ranking.csv")) == 5
