import collections
import itertools

import numpy as np
import pytest


def test_each_image_gets_its_best_assignment(cli, feature_run, feature_job, results):
  cli.match(workdir=feature_run, data=feature_job["data"])
  stored = results(feature_run).scores()
  columns = {name: column for column, name in enumerate(stored["categories"])}
  totals = collections.Counter()
  for row in results(feature_run).rows("matches.csv"):
    totals[row["image"]] += float(row["score"])
  assert len(totals) > 5
  for image, total in totals.items():
    rows = np.flatnonzero((stored["images"] == image) & np.isin(stored["names"], list(columns)))
    orders = itertools.permutations(columns[name] for name in stored["names"][rows])
    best = max(stored["comparative"][rows, list(order)].sum() for order in orders)
    assert total == pytest.approx(best, abs=1e-4)


def test_more_and_fewer_names_than_regions(cli, feature_run, feature_job, results, tmp_path):
  many = "; ".join(["rare 1"] * 20)
  (tmp_path / "names.csv").write_text(f"image,names\n1-30,Rare 0; rare 0\n1-31.jpg,{many}\n")
  flags = {"workdir": feature_run, "data": feature_job["data"], "names": tmp_path / "names.csv"}
  cli.match(**flags, out=tmp_path / "out.csv")
  given = collections.Counter((r["image"], r["name"]) for r in results(tmp_path).rows("out.csv"))
  assert given == {("1-30.jpg", "rare 0"): 2, ("1-30.jpg", ""): 6, ("1-31.jpg", "rare 1"): 8}
  (tmp_path / "names.csv").write_text("image,names\nnone,rare 0\n1-31,rear 1\n")
  message = cli.refusal("match", **flags)
  assert "row 2" in message
  assert "row 3" in message


def test_a_table_replaces_only_its_own_kind(cli, feature_run, feature_job, tmp_path):
  mine = tmp_path / "mine.csv"
  mine.write_text("category,similar\n")
  for verb, flag, more in (("match", "out", {"workdir": feature_run}), ("inspect", "regions", {})):
    flags = {"data": feature_job["data"], **more}
    assert "already holds something else" in cli.refusal(verb, **flags, **{flag: mine})
    for _ in range(2):
      getattr(cli, verb)(**flags, **{flag: tmp_path / f"{verb}.csv"})
  assert mine.read_text() == "category,similar\n"
