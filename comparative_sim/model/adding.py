from comparative_sim.model.add import *  # noqa: F403  SHIM
