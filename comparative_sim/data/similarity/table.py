# SHIM
# ruff: noqa: F401
from comparative_sim.data.similarity import GENERAL, NAME, NEIGHBOURS, Category, Likeness, Table
