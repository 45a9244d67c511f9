"""Each user's own PowerPoint template, kept in the workspace for all their exports."""

from pathlib import Path
from typing import TYPE_CHECKING

from cohortlens.data.store import workspace

if TYPE_CHECKING:
    from cohortlens.analytics.export.template import Template

KIND = "template"
MAX_BYTES = 50 * 2**20
_FILE = "template.pptx"


def name() -> str | None:
    return next((item.name for item in workspace.items(KIND)), None)


def load() -> Template | None:
    from cohortlens.analytics.export.template import Template

    folder = next((item.folder for item in workspace.items(KIND)), None)
    return Template((folder / _FILE).read_bytes()) if folder else None


def save(file_name: str, content: bytes) -> None:
    """It is tried first, so that a bad file leaves the earlier template in place."""
    from cohortlens.analytics.export.template import Template

    def write(folder: Path) -> None:
        (folder / _FILE).write_bytes(content)

    Template(content).emptied()
    remove(but=workspace.create(KIND, file_name, {}, files=write).id)


def remove(but: str | None = None) -> None:
    for item in workspace.items(KIND):
        if item.id != but:
            workspace.delete(KIND, item.id)
