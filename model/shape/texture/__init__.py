"""The skin in UV space: de-lit, fused over views and filled in. `fuse.fuse_skin` is the way in."""
