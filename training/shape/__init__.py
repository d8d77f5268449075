"""Learns how the evidence for a face's shape errs: the detector's points, and the skin's own colouring."""
