"""Depth from a stereo pair. A pixel at (x, y) in the left view lies at (x − disparity, y) in the right one."""
