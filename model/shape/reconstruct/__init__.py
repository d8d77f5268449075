"""A person's own head from one photo or several. `build.reconstruct` is the way in."""
