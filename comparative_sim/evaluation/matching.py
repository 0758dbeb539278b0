"""Giving an image's names to its regions, and the paper's correspondence task, which tests that.

Only regions of the categories take part in the task, in images that have at least three of them.
"""

import dataclasses

import numpy as np

UNMATCHED = -1
MIN_REGIONS = 3
MAX_REGIONS = 1000  # Matching is cubic in an image's regions.
MAX_CELLS = 10_000_000  # Scores kept for one scorer. Past it, a seeded sample of images is used.


def match(scores: np.ndarray, seed: int | np.random.Generator) -> np.ndarray:
  """Returns the column [regions] of each region in the assignment with the highest total score.

  Args:
    scores: [regions, names], calibrated. A name that stands twice is two columns. With more
      regions than names, some regions get `UNMATCHED`.
    seed: breaks ties. Names usually come in their regions' order, which would give the answer
      away, so both axes are shuffled first.
  """
  from scipy import optimize  # Slow to import, and scoring does not need it.

  scores = np.asarray(scores)
  random = np.random.default_rng(seed)
  regions, names = (random.permutation(size) for size in scores.shape)
  rows, columns = optimize.linear_sum_assignment(scores[regions][:, names], maximize=True)
  assignment = np.full(len(regions), UNMATCHED)
  assignment[regions[rows]] = names[columns]
  return assignment


@dataclasses.dataclass(frozen=True)
class Correspondence:
  """The images that take part, and where their scores are kept. M: regions in those images.

  Each image keeps a [regions, regions] table: column j holds the scores of region j's category.
  The tables lie end to end in one vector of cells, which is filled a category at a time.
  """

  rows: np.ndarray  # [M] rows of the test set, image by image
  truth: np.ndarray  # [M] their categories
  starts: np.ndarray  # [images + 1] where each image begins in `rows`
  images_left_out: int  # Over `MAX_REGIONS`, or past `MAX_CELLS`.

  @property
  def sizes(self) -> np.ndarray:
    """The number of regions [images] in each image."""
    return np.diff(self.starts)

  @property
  def cell_count(self) -> int:
    return int(np.sum(self.sizes**2))

  def cells(self, category: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the cells that hold `category`'s scores, and the test set's row for each."""
    members = np.flatnonzero(self.truth == category)
    images = self.starts.searchsorted(members, "right") - 1
    all_sizes = self.sizes
    sizes, starts = all_sizes[images], self.starts[images]
    table_starts = np.cumsum(all_sizes**2)[images] - sizes**2
    within = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    cells = np.repeat(table_starts + (members - starts) * sizes, sizes) + within
    return cells, self.rows[np.repeat(starts, sizes) + within]

  def solve(self, cells: np.ndarray, seed: int) -> np.ndarray:
    """Returns the category [M] that the best assignment gives to each region."""
    random = np.random.default_rng(seed)
    given = np.empty_like(self.truth)
    end = 0
    for start, size in zip(self.starts[:-1].tolist(), self.sizes.tolist(), strict=True):
      table = cells[end : end + size**2].reshape(size, size).T
      given[start : start + size] = self.truth[start + match(table, random)]
      end += size**2
    return given

  def accuracy(self, given: np.ndarray, categories: int) -> np.ndarray:
    """Returns the share [C] of each category's regions that were `given` [M] their own name."""
    return self._mean_by_category(given == self.truth, categories)

  def chance(self, categories: int) -> np.ndarray:
    """Returns the accuracy [C] to expect from dealing the names out at random."""
    images = np.repeat(np.arange(len(self.sizes)), self.sizes)
    pairs = images * categories + self.truth
    _, codes, namesakes = np.unique(pairs, return_inverse=True, return_counts=True)
    return self._mean_by_category(namesakes[codes] / self.sizes[images], categories)

  def _mean_by_category(self, values: np.ndarray, categories: int) -> np.ndarray:
    counts = np.bincount(self.truth, minlength=categories)
    return np.bincount(self.truth, values, categories) / np.where(counts, counts, np.nan)


def correspondence(truth: np.ndarray, images: np.ndarray, seed: int) -> Correspondence:
  """Chooses the images, given each region's category [R] (negative for none) and image [R]."""
  rows = np.flatnonzero(truth >= 0)
  _, codes, sizes = np.unique(images[rows], return_inverse=True, return_counts=True)
  eligible = np.flatnonzero((sizes >= MIN_REGIONS) & (sizes <= MAX_REGIONS))
  shuffled = np.random.default_rng(seed).permutation(eligible)
  chosen = np.sort(shuffled[np.cumsum(sizes[shuffled] ** 2) <= MAX_CELLS])
  order = np.argsort(codes, kind="stable")
  rows = rows[order[np.isin(codes[order], chosen)]]
  return Correspondence(
    rows=rows,
    truth=truth[rows],
    starts=np.concatenate([[0], np.cumsum(sizes[chosen])]),
    images_left_out=int(np.sum(sizes >= MIN_REGIONS)) - len(chosen),
  )
