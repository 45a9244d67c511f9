"""The Result that Python users get, as `cohortlens.Result`."""

from pathlib import Path
from typing import Any

from cohortlens.analytics.core.result import Result


class SavableResult(Result):
    """A result that can write itself to a file. The engine's own knows nothing of the writers."""

    def save(self, path: str | Path, **settings: Any) -> None:
        """Write a figure, table or report. The extension picks the format."""
        from cohortlens.analytics.export.files import save

        save(self, Path(path), **settings)
