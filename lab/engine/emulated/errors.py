"""The failure of an emulated start."""


class EngineError(Exception):
    """Its text is the last line of the real engine's traceback."""
