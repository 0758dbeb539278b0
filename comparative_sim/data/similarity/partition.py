# SHIM
# ruff: noqa: F401
from comparative_sim.data.similarity import read_partition as read
