import numpy as np
import pytest
from PIL import Image
from scipy.special import logsumexp

import comparative_sim as cs
from comparative_sim.data import reading
from comparative_sim.features import owlvit, picture
from comparative_sim.index import marks
from comparative_sim.search import proposals
from comparative_sim.search.query import Settings


def scores(index, category="cat", **keywords):
  return {(h.photo.id, h.box): h.score for h in index.search(category, top=100, **keywords).hits}


def test_a_name_scores_by_the_detectors_logit_less_its_rivals(index, tiny):
  def embed(name):
    total = owlvit.embed_texts(tiny["detector"], [name, f"a photo of a {name}"]).sum(0)
    return total / np.linalg.norm(total)

  basis, vocabulary = proposals._text_arrays(tiny["detector"])
  texts = np.vstack([embed("cat"), vocabulary.astype(float) @ basis.T])
  index._searcher.settings = Settings(expansion=0)
  hits, expected = index.search("cat", top=100).hits, []
  for hit in hits:
    pixels = picture.resized(Image.open(hit.photo.path), 128, 128)
    found = owlvit.detect(owlvit.load_detector(tiny["detector"]), pixels)
    logits = (texts @ found.embeddings.T + found.shifts) * found.scales
    rivals = logsumexp(logits[1:], 0)
    is_same = (proposals.in_pixels(found.boxes, (160, 120)) == hit.box).all(1)
    box = np.where(is_same, rivals, -np.inf).argmax()
    expected.append([logits[0, box] - share * rivals[box] for share in (Settings().rivals, 0, 1)])
  right, *wrong = np.corrcoef([hit.score for hit in hits], np.transpose(expected))[0, 1:]
  assert right > max(0.97, *wrong)  # Rows are stored in eight bits.
  assert hits[0].reasons == ("its name",)


def test_expansion_ends_with_the_first_wrong_mark(index):
  def reasons():
    return {reason for hit in index.search("cat").hits for reason in hit.reasons}

  assert "looking like other good hits" in reasons()
  hit = index.search("cat").hits[0]
  index.mark("cat", hit.digest, hit.box, "wrong")
  assert "looking like other good hits" not in reasons()


def test_every_source_counts_and_each_is_optional(index, home):
  crop = Image.open(home / "photos/trip0/0.bmp").crop((0, 0, 60, 60))
  sources = {"like": "dog; fox", "description": "small and spotted", "examples": [crop]}
  reasons = {"like": "its likeness to ", "description": "your description", "examples": "your ex"}
  for key, value in sources.items():
    best = index.search("X-17", use_name=False, **{key: value}).hits[0]
    assert any(reason.startswith(reasons[key]) for reason in best.reasons)
    assert scores(index, "X-17", use_name=False, **{key: value}) == scores(
      index, "Y-18", use_name=False, **{key: value}
    )
  for key, value in {**sources, "unlike": "dog"}.items():
    assert scores(index, **{key: value}) != scores(index)
  with pytest.raises(cs.InputError, match="nothing to go on"):
    index.search("X-17", use_name=False, unlike="dog")


def test_a_name_must_fit_the_text_model_but_a_description_need_not(index):
  words = "a rather small and very round spotted thing with four legs"
  with pytest.raises(cs.InputError, match="too long for the text model"):
    index.search(words)
  assert scores(index, description=words) != scores(index, description=words[:-5])


def test_marks_are_left_out_and_can_be_taken_back(index, home):
  before = scores(index)
  first = index.search("cat").hits[0]
  mark = index.mark("Cat", first.digest, first.box, "wrong")
  assert (first.photo.id, first.box) not in scores(cs.Index(home / "my.index"))
  assert index.mark("cat", first.digest, first.box, "similar").id == mark.id
  assert index.change(mark.id, verdict="right").verdict == "right"
  assert first.photo.id not in {name for name, _ in scores(index)}
  assert first.photo.id in {name for name, _ in scores(index, keep_confirmed=True)}
  assert index.change(mark.id, box=(1, 2, 150, 9)).box == (1, 2, 150, 9)
  index.unmark(mark.id)
  assert scores(index) == before


def test_bad_marks_are_refused(index):
  digest, _ = index.photos()[0]
  for arguments, cause in [
    (("cat", "0" * 64, (0, 0, 5, 5), "right"), "not in the index"),
    (("cat", digest, (150, 0, 11, 5), "right"), "inside the 160 x 120"),
    (("cat", digest, (0, 0, 0, 5), "right"), "whole pixels"),
    (("cat", digest, (0, 0, 5, 5), "yes"), "right, wrong, similar"),
    ((" ", digest, (0, 0, 5, 5), "right"), "needs a name"),
  ]:
    with pytest.raises(cs.InputError, match=cause):
      index.mark(*arguments)
  assert (index.marks(), index.queries()) == ([], [])


def test_stored_words_are_used_until_the_category_is_forgotten(index, home):
  index.ask(cs.Query("cat", unlike="dog"))
  assert scores(index) == scores(index, unlike=["dog"]) != scores(index, unlike=())
  example = index.add_example("cat", home / "photos/trip1/1.bmp", (10, 10, 40, 30))
  assert index.thumbnail(example.id).startswith(b"\xff\xd8")
  index.forget("CAT")
  assert (index.marks(), index.queries()) == ([], [])


def test_a_marks_file_goes_by_content(index, home, draw):
  (digest, photo), (other, _) = index.photos(limit=2)
  outside = draw(home / "elsewhere.png", 77)
  made = [
    marks.Mark("cat", "renamed.bmp", None, (20, 20, 80, 60), "right", (320, 240), digest=digest),
    marks.Mark("cat", photo.id, None, (5, 5, 9, 9), "wrong", digest="f" * 64),
    marks.Mark("cat", "elsewhere.png", outside, (5, 5, 50, 50), "similar"),
    marks.Mark("cat", "b", None, (0, 0, 9, 9), marks.WITHDRAWN, digest=other),
  ]
  index.mark("cat", other, (0, 0, 9, 9), "wrong")
  marks.write(home / "marks.json", made)
  for _ in range(2):
    assert index.import_marks(home / "marks.json") == [made[1]]
    kept = [(mark.image, mark.box, mark.verdict) for mark in index.marks()]
    assert kept == [(photo.id, (10, 10, 40, 30), "right"), ("", (5, 5, 50, 50), "similar")]


def test_copies_in_any_format_show_once(home, index, draw):
  before = {name for name, _ in scores(index)}
  draw(home / "photos/copy.png", 0)
  draw(home / "photos/small.jpg", 0, (80, 60), quality=70)
  draw(home / "photos/large.webp", 0, (640, 480))
  cs.Index.build(home / "photos", home / "my.index")
  hits = index.search("cat", top=100).hits
  others = before - {"trip0/0.bmp"}
  (shown,) = {hit.photo.id: hit for hit in hits if hit.photo.id not in others}.values()
  index.mark("cat", shown.digest, shown.box, "right")
  assert {name for name, _ in scores(index)} == others


def test_the_real_networks_find_and_box_things(real_data, real_owlvit, real_dinov2, tmp_path):
  for folder in ("images", "labels"):
    (tmp_path / folder).mkdir()
    for stem in ("0003", "0044", "0067"):
      (source,) = (real_data / "nyu" / folder).glob(f"{stem}.*")
      (tmp_path / folder / source.name).write_bytes(source.read_bytes())
  (tmp_path / "names.txt").write_bytes((real_data / "nyu/names.txt").read_bytes())
  index = cs.Index.build(tmp_path / "images", tmp_path / "my.index")
  photos = reading.read(reading.DataSpec(tmp_path)).photos
  assert [any(r.name == "toilet" for r in photo.regions) for photo in photos].count(True) == 1
  found = index.measure(cs.Query("toilet", like="sink"), tmp_path)
  assert found.search[:2] == found.name_alone[:2] == (1, 1)
