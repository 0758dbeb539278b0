"""Files to upright pictures, with their time and camera."""
