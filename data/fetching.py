"""Downloads a public study from cBioPortal's datahub. Only the study's ID is sent."""

import gzip
import os
import re
import tarfile
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path

from cohortlens.data import limits
from cohortlens.data.errors import InputError

DATAHUB = "https://datahub.assets.cbioportal.org"
_POINTER = b"version https://git-lfs"
# Bytes so far, and in all if the server says.
Progress = Callable[[int, int | None], None]


def fetch(study_id: str, folder: Path, progress: Progress) -> Path:
    """Write STUDY_ID.tar.gz into `folder`, whole or not at all. COHORTLENS_DATAHUB names a mirror."""
    import requests

    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,99}", study_id):
        raise InputError("A study ID has only letters, digits and underscores, as in luad_mskcc_2020.")
    hub = (os.environ.get("COHORTLENS_DATAHUB") or DATAHUB).rstrip("/")
    target = folder / f"{study_id}.tar.gz"
    try:
        with (
            requests.get(f"{hub}/{target.name}", stream=True, timeout=30) as response,
            tempfile.TemporaryDirectory(dir=folder) as scratch,
        ):
            # The datahub's storage answers 403 for a name that it does not have.
            if response.status_code in (403, 404):
                raise InputError(
                    f"The datahub has no study {study_id}. Its ID ends its address on cBioPortal."
                )
            response.raise_for_status()
            stated = response.headers.get("Content-Length", "")
            total = int(stated) if stated.isdigit() else None
            limits.check_size(target.name, total or 0, limits.ARCHIVE_BYTES)
            with Path(scratch, target.name).open("wb") as partial:
                for chunk in response.iter_content(2**18):
                    partial.write(chunk)
                    limits.check_size(target.name, partial.tell(), limits.ARCHIVE_BYTES)
                    progress(partial.tell(), total)
            _check_study(Path(scratch, target.name), hub)
            return Path(scratch, target.name).replace(target)
    except requests.RequestException as error:
        cause = (
            f"it answered {error.response.status_code}"
            if error.response is not None
            else "the connection failed"
        )
        raise InputError(
            f"{study_id} could not be downloaded from {hub}: {cause}. Try again later."
        ) from error
    except OSError as error:
        raise InputError(f"{target} could not be written: {error.strerror}.") from error


def _check_study(archive: Path, hub: str) -> None:
    """A proxy's sign-in page, and a mirror's Git LFS pointer, come with status 200 too."""
    try:
        with tarfile.open(archive) as study:
            starts = {
                Path(member.name).name: file.read(len(_POINTER))
                for member in study
                if member.isfile() and (file := study.extractfile(member))
            }
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        with archive.open("rb") as file:
            start = file.read(100).lstrip()
        sent = "a Git LFS pointer" if start.startswith(_POINTER) else "a damaged or incomplete file"
        sent = "a web page, perhaps your network's sign-in page," if start.startswith(b"<") else sent
        raise InputError(f"{hub} sent {sent} in place of {archive.name}. Nothing was saved.") from error
    if not any("clinical" in name for name in starts):
        raise InputError(f"{archive.name} from {hub} holds no clinical file. Nothing was saved.")
    if _POINTER in starts.values():
        raise InputError(f"{archive.name} from {hub} holds Git LFS pointers for data. Nothing was saved.")
