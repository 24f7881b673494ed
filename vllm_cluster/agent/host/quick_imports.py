"""Halves the time that a host spends on compiling the agent. This text runs before the rest of the agent."""

import sys
import zipimport


class Importer(zipimport.zipimporter):
    def get_filename(self, fullname: str) -> str:
        """Python's own compiles the module to answer, and then compiles it again to run it."""
        stem = f"{self.archive}/{self.prefix}{fullname.rpartition('.')[2]}"
        return f"{stem}/__init__.py" if self.is_package(fullname) else f"{stem}.py"


sys.path_hooks.insert(0, Importer)
