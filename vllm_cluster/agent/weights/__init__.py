"""The model's files on one host: what is there, whether it is whole, and getting what is not."""
