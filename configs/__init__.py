"""The built-in configs, one file an experiment. `--help` reads this file, so it imports nothing."""

FOR_PHOTOS = "dinov2"  # What describes photographs where no config is named.
FOR_DEMO = "sift"  # It needs no download.
