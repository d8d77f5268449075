"""The learned ways to a head from one photo. None imports torch."""
