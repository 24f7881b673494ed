"""The lab's error."""


class LabError(Exception):
    """Something that the person running the lab can read and act on."""
