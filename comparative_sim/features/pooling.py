# SHIM
from comparative_sim.features.picture import Picture


def means(vectors, photo, regions):
  return Picture(photo).means(vectors, regions)


def histograms(labels, size, photo, regions):
  return Picture(photo).histograms(labels, size, regions)
