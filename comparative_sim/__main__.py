"""`python -m comparative_sim` is the same as `comparative-sim`."""

from comparative_sim.cli.main import main

main()
