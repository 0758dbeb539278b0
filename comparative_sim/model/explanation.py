from comparative_sim.model.score import shares, supporters  # noqa: F401  SHIM
