"""The things of the demo's world: what each looks like, where it lives and what it is like."""

from typing import NamedTuple

from comparative_sim.data.demo.patterns import (
  Pattern,
  bricks,
  fur,
  leaves,
  plates,
  rosettes,
  scales,
  spots,
  stripes,
  wool,
)

# The colours of a coat, of its pattern and of its trim.
PALETTES = {
  "gold": ((232, 178, 84), (66, 40, 22), (140, 82, 36)),
  "orange": ((238, 124, 44), (52, 32, 28), (214, 84, 36)),
  "white": ((244, 240, 230), (44, 42, 48), (104, 92, 88)),
  "brown": ((168, 108, 62), (70, 40, 24), (84, 54, 36)),
  "grey": ((160, 168, 180), (58, 64, 80), (118, 108, 116)),
  "green": ((122, 174, 78), (32, 90, 52), (120, 98, 58)),
  "red": ((200, 74, 58), (250, 224, 196), (112, 60, 56)),
}


class Thing(NamedTuple):
  name: str
  setting: str
  figure: str
  pattern: Pattern
  colour: str
  examples: int  # Its regions in the training scenes.
  like: str = ""  # For a rare thing, what a person would say that it is like.
  type: str = ""


_SAME, _NEAR, _FAR, _VERY_FAR = "synonymous", "near synonymous", "different", "very different"

COMMON = (
  Thing("acacia", "savanna", "flat tree", leaves, "green", 44),
  Thing("zebra", "savanna", "horse", stripes, "white", 38),
  Thing("leopard", "savanna", "cat", rosettes, "gold", 30),
  Thing("giraffe", "savanna", "giraffe", plates, "gold", 22),
  Thing("oak", "farm", "round tree", leaves, "green", 48),
  Thing("sheep", "farm", "sheep", wool, "white", 36),
  Thing("house", "farm", "house", bricks, "red", 28),
  Thing("horse", "farm", "horse", fur, "brown", 24),
  Thing("hen", "farm", "hen", scales, "orange", 20),
  Thing("cod", "reef", "fish", scales, "grey", 42),
  Thing("clownfish", "reef", "fish", stripes, "orange", 32),
  Thing("starfish", "reef", "star", spots, "red", 26),
  Thing("turtle", "reef", "turtle", plates, "green", 20),
)

RARE = (
  Thing("cheetah", "savanna", "cat", spots, "gold", 0, "leopard", _NEAR),
  Thing("tiger", "savanna", "cat", stripes, "orange", 0, "leopard; zebra", _FAR),
  Thing("lion", "savanna", "maned cat", fur, "gold", 3, "leopard; horse", _NEAR),
  Thing("okapi", "savanna", "antelope", stripes, "brown", 0, "zebra; giraffe", _NEAR),
  Thing("antelope", "savanna", "antelope", fur, "brown", 6, "horse", _FAR),
  Thing("ostrich", "savanna", "ostrich", scales, "grey", 2, "hen", _FAR),
  Thing("tortoise", "savanna", "turtle", plates, "brown", 0, "turtle", _SAME),
  Thing("guinea fowl", "savanna", "hen", spots, "grey", 1, "hen", _NEAR),
  Thing("pony", "farm", "horse", fur, "grey", 0, "horse", _SAME),
  Thing("llama", "farm", "llama", wool, "white", 0, "sheep; giraffe", _FAR),
  Thing("goat", "farm", "antelope", fur, "white", 4, "sheep; horse", _NEAR),
  Thing("dalmatian", "farm", "dog", spots, "white", 0, "leopard", _VERY_FAR),
  Thing("duck", "farm", "duck", scales, "gold", 5, "hen", _NEAR),
  Thing("pine", "farm", "conifer", leaves, "green", 0, "oak; acacia", _NEAR),
  Thing("barn", "farm", "barn", bricks, "brown", 2, "house", _NEAR),
  Thing("tower", "farm", "tower", bricks, "grey", 0, "house", _FAR),
  Thing("angelfish", "reef", "tall fish", stripes, "gold", 0, "clownfish", _NEAR),
  Thing("pufferfish", "reef", "round fish", spots, "gold", 3, "cod; starfish", _FAR),
  Thing("shark", "reef", "shark", fur, "grey", 1, "cod", _FAR),
  Thing("octopus", "reef", "octopus", spots, "orange", 0, "starfish", _VERY_FAR),
  Thing("snapper", "reef", "fish", scales, "red", 4, "cod", _SAME),
)

# It appears only in the photographs that have no annotation, for a search to find.
STRANGER = Thing("serval", "savanna", "long-eared cat", spots, "gold", 0, "leopard", _NEAR)
