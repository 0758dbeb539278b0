from comparative_sim.model.problem import COMPARATIVE  # noqa: F401  SHIM
