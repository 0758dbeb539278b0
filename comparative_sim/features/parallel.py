# SHIM
from comparative_sim.data.parallel import imap  # noqa: F401
