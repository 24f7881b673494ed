"""The image on one host: which it is, and getting it."""
