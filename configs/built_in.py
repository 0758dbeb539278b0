"""The configs that can be asked for by name."""

from comparative_sim.configs import aspects, best, default, dinov2, paper, sift

BUILT_IN = {
  "default": default,
  "paper": paper,
  "sift": sift,
  "aspects": aspects,
  "dinov2": dinov2,
  "best": best,
}
