"""The image formation of the BioFaceNet paper (arXiv:1908.10578), written once."""
