"""Files of measurements, read as they are stored and written back with only their values changed."""
