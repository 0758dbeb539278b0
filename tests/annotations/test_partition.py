import pytest

from comparative_sim.annotations import similarity
from comparative_sim.errors import InputError


def read(folder, text):
  (folder / "partition.csv").write_text(text)
  return similarity.read_partition(folder / "partition.csv")


def test_names_and_partitions_are_folded(tmp_path):
  text = "Rooms\n\nPartition;Name\nKitchen.;Frying  Pan\nkitchen;frying pan\nBedroom;bed\n"
  assert read(tmp_path, text) == {"frying pan": "kitchen", "bed": "bedroom"}


def test_all_bad_rows_are_reported_at_once(tmp_path):
  with pytest.raises(InputError, match=r"row 3: 'bed' is already in 'bedroom'.*\n.*row 4: give"):
    read(tmp_path, "name,partition\nbed,bedroom\nBed,kitchen\npan,\n")


def test_a_file_with_no_names_is_refused(tmp_path):
  with pytest.raises(InputError, match="lists no name"):
    read(tmp_path, "name,partition\n")
