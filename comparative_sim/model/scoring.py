from comparative_sim.model.score import *  # noqa: F403  SHIM
