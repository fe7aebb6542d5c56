"""Public multi-view data sets by name. catalogue.yaml lists their files, checksums, topics and credit."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from mvcpipe.data.download import compute_checksum, download_file
from mvcpipe.errors import InputError
from mvcpipe.files import StrPath

if TYPE_CHECKING:
    from mvcpipe.data.dataset import Dataset


@cache
def catalogue() -> dict[str, dict[str, Any]]:
    """Return each data set's entry, by name. The header of catalogue.yaml explains the keys."""
    return yaml.load(Path(__file__).with_name("catalogue.yaml").read_bytes(), yaml.CSafeLoader)


def fetch(name: str, folder: StrPath | None = None, *, mirror: StrPath | None = None) -> list[Path]:
    """Download a data set's files, unless they are cached, and verify their checksums.

    Parameters
    ----------
    name : str
        A name in `catalogue()`, such as "Scene-15".
    folder : path, optional
        The files are written to `folder/name/`. The default is the user's cache directory.
    mirror : path, optional
        A directory with the same structure, tried before the publisher. The default is $MVCPIPE_MIRROR.

    Returns
    -------
    list of pathlib.Path
        The view files, followed by any label and annotation files.
    """
    from platformdirs import user_cache_dir

    if name not in catalogue():
        raise InputError(f"Unknown data set {name!r}. The catalogue has: {', '.join(catalogue())}.")
    entry, paths = catalogue()[name], []
    for file_name, sha256 in entry["files"].items():
        path = Path(folder or user_cache_dir("mvcpipe"), name, file_name)
        if not path.is_file() or compute_checksum(path) != sha256:
            download_file(f"{name}/{file_name}", [entry["address"] + file_name], sha256, path, mirror)
        paths.append(path)
    return paths


def load(name: str, folder: StrPath | None = None, *, mirror: StrPath | None = None) -> Dataset:
    """Read a data set of the catalogue, as `read_views` would. The parameters are those of `fetch`.

    Returns
    -------
    Dataset
        Its views, which any estimator's `fit` accepts, and its classes in `labels`.
    """
    from mvcpipe.io.read import read_views

    directory = fetch(name, folder, mirror=mirror)[0].parent
    options = get_read_options(name, directory.as_posix())
    return read_views(options.pop("files"), **options)


def get_read_options(name: str, directory: str) -> dict[str, Any]:
    """Return the arguments of `read_views` for the data set `name` in `directory`, `files` included."""
    entry = catalogue()[name]
    paths = {file_name: f"{directory}/{file_name}" for file_name in entry["files"]}
    options = {key: paths.pop(entry[key], entry[key]) for key in ("labels", "annotations") if key in entry}
    return options | {"files": list(paths.values())}
