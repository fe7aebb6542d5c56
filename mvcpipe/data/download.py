"""Downloads raw data files, from their publishers or from a local mirror."""

import gzip
import hashlib
import os
import shutil
import zlib
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from mvcpipe.errors import InputError
from mvcpipe.files import StrPath, write_file_atomically

TIMEOUT_SECONDS = 10
RETRY_STATUSES = (429, *range(500, 600))
MAX_RETRIES = 4
BACKOFF_SECONDS = 0.5  # without Retry-After, the delays are 0, 1, 2 and 4 seconds
MAX_RETRY_AFTER_SECONDS = 300  # a longer delay would look like a hang
CHUNK_BYTES = 2**20
GZIP_MAGIC = b"\x1f\x8b"


def compute_checksum(path: Path) -> str:
    """Return the SHA-256 of a file. A .gz file is decompressed first, as mirrors may recompress it."""
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def download_file(
    name: str, urls: Sequence[str], sha256: str, output_path: StrPath, mirror: StrPath | None
) -> None:
    """Write to `output_path` the first of `mirror/name` and `urls` whose checksum is `sha256`."""
    mirror = mirror or os.environ.get("MVCPIPE_MIRROR")
    sources: list[Path | str] = [Path(mirror, name), *urls] if mirror else [*urls]
    failures = []
    with write_file_atomically(output_path, interruptible=True) as temporary_path:
        for source in sources:
            try:
                _copy_source(source, temporary_path)
                if compute_checksum(temporary_path) == sha256:
                    return
                failures.append(f"{source}: checksum mismatch")
            except (OSError, EOFError, zlib.error) as error:
                failures.append(f"{source}: {_describe_error(error)}")
        raise InputError(
            f"Cannot get {name}.\n  " + "\n  ".join(failures) + "\nDownload it manually and save it as "
            f"DIR/{name}, then set MVCPIPE_MIRROR=DIR (or the config key `mirror`)."
        )


def _copy_source(source: Path | str, output_path: Path) -> None:
    """Copy a local file, or download a URL."""
    if isinstance(source, Path):
        shutil.copyfile(source, output_path)
    else:
        _download_url(source, output_path)


def _download_url(url: str, output_path: Path) -> None:
    """Retry on `RETRY_STATUSES` only, so that an offline machine fails at once."""
    import requests
    from urllib3.util import Retry

    retry = Retry(
        total=MAX_RETRIES,
        connect=0,
        read=0,
        other=0,
        status_forcelist=RETRY_STATUSES,
        backoff_factor=BACKOFF_SECONDS,
        retry_after_max=MAX_RETRY_AFTER_SECONDS,
        raise_on_status=False,
    )
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
        response = session.get(url, stream=True, timeout=TIMEOUT_SECONDS)
        response.raise_for_status()
        chunks = response.iter_content(CHUNK_BYTES)
        first_chunk = next(chunks, b"")
        # If a server declares a .gz file's own compression as its Content-Encoding, requests decodes it.
        needs_compression = output_path.suffix == ".gz" and not first_chunk.startswith(GZIP_MAGIC)
        with gzip.open(output_path, "wb") if needs_compression else output_path.open("wb") as file:
            file.writelines(chain([first_chunk], chunks))


def _describe_error(error: Exception) -> str:
    import requests

    if isinstance(error, requests.ConnectionError | requests.Timeout):
        return "no connection"
    if isinstance(error, EOFError | zlib.error | gzip.BadGzipFile):
        return "truncated or not a gzip file"
    return getattr(error, "strerror", None) or str(error)
