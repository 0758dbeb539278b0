from comparative_sim.model.problem import likeness  # noqa: F401  SHIM
