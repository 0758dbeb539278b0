"""From names, files and mappings to checked configs."""

import json

import numpy as np
import pytest
from comparative_sim.configs import default, sift

import comparative_sim as cs
from comparative_sim import configuration


@pytest.mark.parametrize("name", configuration.BUILT_IN)
def test_a_built_in_config_is_valid_and_survives_json(name, tmp_path):
  expected = configuration.BUILT_IN[name].get_config().to_dict()
  assert cs.get_config(name).to_dict() == expected
  (tmp_path / "config.json").write_text(json.dumps(configuration.to_json(cs.get_config(name))))
  assert cs.get_config(tmp_path / "config.json").to_dict() == expected


def test_a_config_dict_is_copied_and_a_file_is_run(tmp_path):
  given = sift.get_config()
  assert cs.get_config(given, seed=5).to_dict() == given.to_dict() | {"seed": 5}
  assert given.seed != 5
  (tmp_path / "mine.py").write_text("from comparative_sim.configs.sift import get_config")
  assert cs.get_config(str(tmp_path / "mine.py")).to_dict() == given.to_dict()


def test_a_mapping_changes_only_its_own_keys():
  config = cs.get_config(
    {
      "tuning": {"episodes": 7},
      "aspects": {"general": {"kernel": "chi2"}, "outline": {"descriptor": "phog"}},
      "aspects.general.settings.words": 50,
    }
  )
  expected = default.get_config()
  expected.tuning.episodes = 7
  expected.aspects.general = default.aspect("sift", kernel="chi2", settings={"words": 50})
  expected.aspects.outline = default.aspect("phog")
  assert config.to_dict() == expected.to_dict()


@pytest.mark.parametrize("given", ["baseline1, baseline2", ["baseline1", "baseline2"]])
def test_the_comparative_method_is_always_trained(given):
  assert cs.get_config(methods=given).methods == ("comparative", "baseline1", "baseline2")


def test_numpy_values_become_plain_ones():
  config = cs.get_config({"tuning.alphas": np.array([1.0, 2.0]), "budget": np.int64(8)})
  stored = configuration.to_json(config)
  assert (stored["tuning"]["alphas"], stored["budget"]) == ([1, 2], 8)


def test_a_setting_that_is_chosen_by_hand_is_not_tuned_away():
  choices = [{"seed": 1}, {"A": 1}, {"A": 1, "tune": True}]
  assert [configuration.with_choices("sift", each).tune for each in choices] == [True, False, True]


@pytest.mark.parametrize("key", ["search.budget", "label.draws"])
def test_a_run_refuses_the_keys_of_an_index(key):
  with pytest.raises(cs.InputError, match=f"'{key}' has no effect here"):
    configuration.with_choices("sift", {key: 5})


def test_the_result_is_locked():
  with pytest.raises(AttributeError, match="budget"):
    cs.get_config().bugdet = 8


@pytest.mark.parametrize(
  ("text", "value"),
  [("3", 3), ("1e-3", 0.001), ("false", False), ("None", None), ("1,3", (1, 3)), ("a/b", "a/b")],
)
def test_typed_values_are_parsed(text, value):
  assert configuration.parse(text) == value


@pytest.mark.parametrize(
  ("source", "message"),
  [
    ("sfit", "neither a file nor one of default, paper, sift"),
    (3, "a name, a file or a mapping; got a int"),
    ({"tuning.alfas": 1}, "no config key 'tuning.alfas'.*'tuning.alphas'"),
    ({"aspects.general.kernal": "rbf"}, "'aspects.general.kernel'"),
    ({"aspects.generl.kernel": "rbf"}, "'generl' has no descriptor.*'general'"),
    ({"aspects.general.role": "control"}, "'general' must"),
    ({"aspects.general.rows": "name"}, "'general' must"),
    ({"aspects.final.descriptor": "phog"}, "another name"),
    ({"budget": 0}, "'budget' must be a whole number of at least 1; got 0"),
    ({"budget": 2.5}, "whole number"),
    ({"budget": True}, "whole number"),
    ({"regularization": np.nan}, "'regularization' must be a number"),
    ({"A": np.inf}, "'A' must be a number"),
    ({"kernel": "poly"}, "one of 'auto'.*or a function"),
    ({"methods": "svm"}, "'baseline1'"),
    ({"tuning.alphas": []}, "a list"),
    ({"tuning.alphas": [1, 0]}, "a list in which each is a number of at least"),
    ({"table_levels": 1}, "from 2 to 4,096, or 0; got 1"),
    ({"discount": "auto"}, "at least 0, or None"),
    ({"aspects.general.rows": 3}, "must be text"),
    ({"format_version": 2}, "newer version"),
  ],
)
def test_a_bad_config_gets_one_message(source, message):
  with pytest.raises(cs.InputError, match=message):
    cs.get_config(source)


@pytest.mark.parametrize(
  ("name", "text"),
  [("a.py", "x = 1"), ("a.py", "def get_config(): pass"), ("a.py", "def"), ("a.json", "null")],
)
def test_a_broken_file_is_named(name, text, tmp_path):
  (tmp_path / name).write_text(text)
  with pytest.raises(cs.InputError, match=f"{name} failed with"):
    cs.get_config(tmp_path / name)
