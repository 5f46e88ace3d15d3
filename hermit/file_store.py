"""The store of files in the data folder."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from django.core.files.storage import FileSystemStorage

from hermit import disk


class FolderStore(FileSystemStorage):
    def save(self, *arguments: Any, **options: Any) -> str:
        """Left to the kernel, files are written a gigabyte at once, and commits wait behind them.

        A power cut could also lose one that its turn lists as stored.
        """
        name = super().save(*arguments, **options)
        with suppress(FileNotFoundError):  # It was erased meanwhile.
            disk.sync(Path(self.path(name)))
        return name
