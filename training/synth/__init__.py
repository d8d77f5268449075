"""Rendered faces with their true pigments, shading, shape, light and camera."""
