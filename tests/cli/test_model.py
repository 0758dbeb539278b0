"""`export --format=model`, and the verbs that take it as --model."""

import shutil

import comparative_sim as cs
from comparative_sim.review import server
from tests.index.helpers import draw


def test_a_category_goes_on_without_its_photographs(cli, results, tmp_path, monkeypatch):
  for number in range(8):
    draw(tmp_path / f"{'march' if number < 5 else 'april'}/{number}.png", number)
  home = cs.Index.build(tmp_path / "march", tmp_path / "march.index", preset="whole")
  home.ask(query := cs.Query("serval", like="leopard"))
  for hit, verdict in zip(home.search("serval").hits, ["right", "wrong"], strict=False):
    home.mark("serval", hit.digest, hit.box, verdict)
  said = cli.export(index=home.path, format="model", out=(model := tmp_path / "saved"))
  assert "1 category, from 2 judged photographs" in said
  for folder in (home.path, tmp_path / "march"):
    shutil.rmtree(folder)

  flags, found = {"index": tmp_path / "april.index", "model": model}, results(tmp_path / "found")
  said = cli.search(data=tmp_path / "april", out=found.path, **flags)
  assert f"review --index={flags['index']} --model={model}" in said
  hits = cs.Index(flags["index"], model=model).search("serval").hits
  assert [row["image"] for row in found.rows("ranking.csv")] == [hit.photo.id for hit in hits]
  assert cs.Index(flags["index"]).networks.preset == "whole"

  cli.label(out=found.path, **flags)
  rows = found.rows("labels.csv")
  assert [(row["category"], row["source"]) for row in rows] == [("serval", "model")] * 3

  shown = []
  monkeypatch.setattr(server, "Server", lambda index, *_: shown.append(index) or Stopped())
  cli.review(browser=False, **flags)
  assert shown[0].queries() == [query]

  other = flags | {"index": tmp_path / "windows.index"}
  cli.index(data=tmp_path / "april", index=other["index"], preset="windows")
  message = cli.refusal("search", data=tmp_path / "april", out=found.path, **other)
  assert cli.execute(message.partition("comparative-sim ")[2].split())[0] == 0
  cli.search(out=found.path, **other)
  assert [row["image"] for row in found.rows("ranking.csv")] == [hit.photo.id for hit in hits]


class Stopped:
  """A server whose page is closed at once."""

  address = "nowhere"

  def warm_up(self, where):
    pass

  def run(self):
    pass
