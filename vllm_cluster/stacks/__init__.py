"""The shipped stack files, and their JSON Schema, as the wheel carries them."""
