"""The scorer, in a made-up collection where the right order is known."""

import numpy as np
from scipy.special import logsumexp

from comparative_sim.search import query
from comparative_sim.search.query import Evidence, Settings, Words
from comparative_sim.search.space import Features, unit

RANDOM = np.random.default_rng(0)
LEOPARD, CAT, LYNX, ANVIL = range(4)  # The other 26 words are furniture.
TEXTS = RANDOM.normal(size=(30, 32))
TEXTS[:ANVIL] += RANDOM.normal(size=32)
TEXTS = unit(TEXTS).astype(np.float32)
KINDS = RANDOM.permutation(np.repeat(range(30), [100, 100, 5, 5] + [40] * 26))


def seen(kinds):
  noise = np.random.default_rng(len(kinds)).normal(size=(len(kinds), 32))
  looks = unit(TEXTS[kinds] + 0.05 * noise).astype(np.float32)
  semantics = np.column_stack([12 * looks, np.full(len(kinds), -12, np.float32)])
  return Features(semantics, logsumexp(12 * TEXTS @ looks.T - 12, 0), looks)


BOXES = seen(KINDS)
NOTHING = Evidence(*[BOXES.take(slice(0))] * 5)


def scores(name=(), like=(), unlike=(), **kinds):
  words = Words(*(TEXTS[list(part)] for part in (name, (), like, unlike)), TEXTS)
  evidence = NOTHING._replace(**{role: seen(given) for role, given in kinds.items()})
  return query.learn(words, evidence, BOXES, Settings())(BOXES)


def means(values):
  return np.bincount(KINDS, values) / np.bincount(KINDS)


def test_likes_alone_lead_to_their_rare_kin_and_not_to_themselves():
  assert means(scores(like=[LEOPARD, CAT])).argmax() == LYNX


def test_a_similar_mark_goes_below_an_example_and_above_a_wrong_one():
  similar, wrong = (scores(own=[ANVIL], **{role: [CAT] * 8}) for role in ("similar", "wrong"))
  assert means(similar).argmax() == ANVIL
  assert means(similar - wrong).argmax() == CAT


def test_an_unlike_sinks_that_thing_and_leaves_the_others():
  change = means(scores(name=[LYNX], unlike=[CAT]) - scores(name=[LYNX]))
  assert change.argmin() == CAT
  assert abs(change[ANVIL]) < 0.01 * abs(change[CAT])


def test_examples_of_a_like_do_not_sink_a_names_best_hits():
  words, evidence = Words(*[TEXTS[[LYNX]], *[TEXTS[:0]] * 3], TEXTS), seen([LEOPARD] * 8)
  scorer = query.learn(words, NOTHING._replace(like=evidence), BOXES, Settings())
  assert means(scorer(BOXES))[LYNX] >= means(scores(name=[LYNX]))[LYNX]


def test_expansion_raises_what_looks_like_the_best_hits_though_the_name_misses_it():
  appearances = unit(np.random.default_rng(1).normal(size=(30, 16))).astype(np.float32)
  appearances[ANVIL] = appearances[LYNX]
  boxes = BOXES._replace(looks=np.hstack([BOXES.looks, appearances[KINDS]]))
  nothing = Evidence(*[boxes.take(slice(0))] * 5)
  plain = query.learn(Words(TEXTS[[LYNX]], *[TEXTS[:0]] * 3, TEXTS), nothing, boxes, Settings())
  best = boxes.looks[np.argsort(-plain(boxes))[:20]]
  change = query.expanded(plain, best, boxes, 0.4)(boxes) - plain(boxes)
  assert set(np.argsort(-means(change))[:2]) == {LYNX, ANVIL}
  np.testing.assert_allclose(change.std(), 0.4, rtol=1e-4)
