# SHIM
# ruff: noqa: F401
from comparative_sim.data.sheets import raise_all
from comparative_sim.data.similarity import Statement, build
