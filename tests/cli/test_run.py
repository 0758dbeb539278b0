import json
import shutil

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

import comparative_sim as cs
from comparative_sim.annotations import reading
from comparative_sim.cli import results as result_files
from comparative_sim.features import sift, siglip, weights
from comparative_sim.model import tune
from comparative_sim.storage import workdir
from tests.annotations import writers


def test_the_reported_auc_is_scikit_learns_on_the_stored_scores(feature_run, results):
  stored = results(feature_run).scores()
  names = stored["names"]
  weights = 1 / (names[:, None] == names).sum(1)
  for method in ("comparative", "baseline1", "baseline2"):
    columns = zip(stored["categories"], stored[method].T, strict=True)
    areas = [
      roc_auc_score(names == name, column, sample_weight=weights) for name, column in columns
    ]
    assert results(feature_run).auc(method) == pytest.approx(np.mean(areas))
  assert results(feature_run).auc() > max(0.85, results(feature_run).auc("baseline1"))


def test_python_scores_a_run_as_the_command_line_did(feature_run, feature_job, results):
  data = np.load(feature_job["data"])
  scores = cs.score(cs.load(feature_run), data["features"][data["split"] == "test"])
  np.testing.assert_allclose(scores, results(feature_run).scores()["comparative"], atol=1e-5)


def test_no_test_region_affects_the_model(cli, feature_job, tmp_path):
  data = dict(np.load(feature_job["data"]))
  probe = data["features"].copy()
  data["features"][data["split"] == "test"] *= -3
  np.savez(tmp_path / "changed.npz", **data)
  job = {**feature_job, "config": "dinov2", "config.tune": True, "config.tuning.alphas": "1,3"}
  cli.run(**job, workdir=tmp_path / "a")
  cli.run(**{**job, "data": tmp_path / "changed.npz"}, workdir=tmp_path / "b")
  assert "Tuning on" in cli.messages
  first, second = (cs.score(cs.load(tmp_path / name), probe) for name in "ab")
  np.testing.assert_array_equal(first, second)


def test_a_workdir_is_replaced_only_with_the_flag(cli, feature_run, feature_job, results):
  (feature_run / "notes.txt").write_text("mine")
  before = results(feature_run).files()
  assert "--overwrite" in cli.refusal("run", workdir=feature_run, **feature_job)
  assert results(feature_run).files() == before
  cli.run(workdir=feature_run, overwrite=True, **feature_job, **{"config.A": 9})
  assert json.loads((feature_run / "config.json").read_text())["A"] == 9
  assert (feature_run / "notes.txt").read_text() == "mine"


def test_a_second_run_on_a_busy_workdir_is_refused(cli, feature_job, tmp_path):
  with workdir.updating(tmp_path / "run"):
    assert "Another run" in cli.refusal("run", workdir=tmp_path / "run", **feature_job)


def test_an_interrupted_run_resumes_to_the_same_result(
  cli, feature_job, feature_run, results, tmp_path, monkeypatch
):
  def interrupt(*_):
    raise KeyboardInterrupt

  with monkeypatch.context() as patch:
    patch.setattr(result_files.page, "write", interrupt)
    status, _, messages = cli.execute(cli.words("run", workdir=tmp_path / "run", **feature_job))
  assert (status, "Interrupted" in messages) == (130, True)
  assert not list((tmp_path / "run").glob("[a-z]*"))
  monkeypatch.delattr(tune, "tuned_fit")
  cli.run(workdir=tmp_path / "run", **feature_job)
  np.testing.assert_equal(results(tmp_path / "run").scores(), results(feature_run).scores())


def test_a_value_given_by_hand_is_not_tuned_away(cli, feature_job, results, tmp_path):
  job = {key: value for key, value in feature_job.items() if key != "config.tune"}
  cli.run(workdir=tmp_path, **job, **{"config.regularization": 0.0123})
  assert results(tmp_path).metrics()["settings"]["comparative"]["regularization"] == 0.0123


def test_a_sample_of_test_regions_and_large_scores_are_announced(
  cli, feature_job, results, tmp_path, monkeypatch
):
  monkeypatch.setattr(result_files, "MAX_STORED_SCORES", 100)
  cli.run(workdir=tmp_path, **feature_job, **{"config.test_regions_per_name": 2})
  assert "scores.npz is left out" in cli.messages
  assert not (tmp_path / "scores.npz").exists()
  assert results(tmp_path).metrics()["test_regions"] == 32
  assert "at most 2 test regions a name" in (tmp_path / "report.html").read_text()


def test_without_a_table_one_is_drafted_and_saved(cli, feature_job, tmp_path, monkeypatch):
  def offline(*_, **__):
    raise weights.Unavailable("There is no network.")

  monkeypatch.setattr(siglip, "embed", offline)
  job = {key: value for key, value in feature_job.items() if key != "similar"}
  assert "suggested.csv" in cli.run(workdir=tmp_path / "run", **job)
  assert "by spelling" in cli.messages
  cli.suggest(data=job["data"], out=tmp_path / "draft.csv")
  assert (tmp_path / "draft.csv").read_text() == (tmp_path / "run/suggested.csv").read_text()
  assert "--overwrite" in cli.refusal("suggest", data=job["data"], out=tmp_path / "draft.csv")
  cli.suggest(data=job["data"], out=tmp_path / "draft.csv", category="new; rare 1", overwrite=True)
  cli.run(workdir=tmp_path / "again", similar=tmp_path / "draft.csv", **job)
  assert cs.load(tmp_path / "again").categories == ("new", "rare 1")


def test_a_kernel_function_comes_from_the_config_file(cli, feature_job, results, tmp_path):
  (tmp_path / "mine.py").write_text(
    "def get_config():\n  return {'kernel': lambda x, z: (1 + x @ z / 16) ** 2}\n"
  )
  cli.run(workdir=tmp_path / "run", **{**feature_job, "config": tmp_path / "mine.py"})
  before = results(tmp_path / "run").scores()
  assert "--config=FILE" in cli.refusal("evaluate", workdir=tmp_path / "run")
  cli.evaluate(workdir=tmp_path / "run", config=tmp_path / "mine.py")
  np.testing.assert_equal(results(tmp_path / "run").scores(), before)


@pytest.mark.parametrize(
  ("flags", "expected"),
  [
    ({"data": "nowhere"}, "nowhere"),
    ({"similar": "nowhere.csv"}, "nowhere.csv"),
    ({"config": "dino"}, "dinov2"),
    ({"config.budgte": 3}, "'budget'"),
    ({"config.budget": "many"}, "whole number"),
    ({"config.kernel": "intersection"}, "negative"),
    ({"unlabelled": "."}, "feature file"),
    ({"wrokdir": "a"}, "'workdir'"),
    ({"min_area": "few"}, "min_area"),
    ({"num_processes": 2}, "--coordinator"),
  ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(cli, feature_job, tmp_path, flags, expected):
  assert expected in cli.refusal("run", workdir=tmp_path / "run", **{**feature_job, **flags})
  assert not (tmp_path / "run").exists()


def test_aspects_and_a_partition_are_reported(cli, photo_job, demo, results, tmp_path):
  small = {f"config.aspects.{name}.settings.words": 64 for name in ("texture", "scene")}
  small |= {f"config.aspects.{name}.settings.step": 8 for name in ("texture", "scene")}
  job = {**photo_job, **small, "config": "aspects", "partition": demo.partition}
  cli.run(workdir=tmp_path / "run", **job)
  metrics = results(tmp_path / "run").metrics()
  assert set(metrics["fusion"]) == {"texture", "shape", "scene", "striped"}
  assert "unpartitioned" in metrics["methods"]
  assert results(tmp_path / "run").auc() > 0.85
  cli.add(workdir=tmp_path / "run", category="serval", like="leopard")
  cli.rank(
    workdir=tmp_path / "run", data=demo.photos, category="tiger; serval", top=3, out=tmp_path
  )
  assert [row["category"] for row in results(tmp_path).rows("ranking.csv")][2:4] == [
    "tiger",
    "serval",
  ]


def test_five_formats_give_one_auc(cli, photo_job, demo, results, tmp_path):
  photos = reading.read(reading.DataSpec(demo.data)).photos
  job = {**photo_job, "config": "default", "config.aspects.general.descriptor": "colour"}
  job = {key: value for key, value in job.items() if ".settings." not in key}
  areas = []
  for format in ("labelme_xml", "labelme_json", "coco", "voc", "cvat"):
    data = writers.write(format, tmp_path / format, photos)
    cli.run(**{**job, "data": data}, workdir=tmp_path / f"{format} run")
    assert f"({format})" in cli.messages
    areas.append(results(tmp_path / f"{format} run").auc())
  assert min(areas) > 0.7
  assert np.ptp(areas) < 0.01


@pytest.fixture
def crops(demo, tmp_path):
  """Five crops of each of three names, one folder a name."""
  regions = list(reading.read(reading.DataSpec(demo.data)).regions())
  for name in ("leopard", "zebra", "oak"):
    (tmp_path / "crops" / name).mkdir(parents=True)
    for n, (photo, region) in enumerate([pair for pair in regions if pair[1].name == name][:5]):
      x, y, width, height = region.box
      crop = Image.open(photo.path).crop((x, y, x + width, y + height))
      crop.save(tmp_path / "crops" / name / f"{n}.png")
  (tmp_path / "table.csv").write_text("category,similar\nserval,leopard\nzebra,leopard\n")
  return {"data": tmp_path / "crops", "similar": tmp_path / "table.csv"}


def test_class_folders_run(cli, photo_job, crops, results, tmp_path):
  cli.run(**{**photo_job, **crops}, workdir=tmp_path / "run")
  serval, zebra = results(tmp_path / "run").rows("categories.csv")
  assert serval["note"] == "no test regions"
  assert float(zebra["auc_comparative"]) > 0.5


def test_unlabelled_photographs_that_were_ranked_are_not_described_again(
  cli, photo_job, photo_run, demo, tmp_path, monkeypatch
):
  cli.rank(workdir=photo_run, data=demo.photos, category="cheetah", top=1, out=tmp_path / "found")
  monkeypatch.setattr(sift, "at", None)
  cli.run(**photo_job, workdir=tmp_path / "again", unlabelled=demo.photos)
  assert "from 30 unlabelled" in cli.messages


def test_crops_and_unlabelled_photographs_are_enough(
  cli, photo_job, crops, demo, results, tmp_path
):
  for name in ("zebra", "oak"):
    shutil.rmtree(crops["data"] / name)
  crops["similar"].write_text("category,similar\nserval,leopard\n")
  job = {**photo_job, **crops, "workdir": tmp_path / "run"}
  assert "nothing to tell it apart from" in cli.refusal("run", **job)
  assert "nothing was tested" in cli.run(**job, unlabelled=demo.photos)
  cli.rank(workdir=tmp_path / "run", data=demo.photos, category="serval", top=5, out=tmp_path)
  truth = results(demo.photos.parent).rows("photos.csv")
  spotted = {row["image"] for row in truth if row["name"] in ("serval", "leopard")}
  assert sum(row["image"] in spotted for row in results(tmp_path).rows("ranking.csv")) >= 4
