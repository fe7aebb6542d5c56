import resource
import signal

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from mvcpipe.data import archive
from mvcpipe.errors import MvcpipeError

LEAF_VALUES = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.text()
    | arrays(np.int16, array_shapes(min_dims=0, min_side=0))
)
NESTED_VALUES = st.recursive(
    LEAF_VALUES,
    lambda children: st.lists(children, max_size=3) | st.dictionaries(st.sampled_from("abc"), children),
    max_leaves=6,
)


@given(NESTED_VALUES)
def test_archive_round_trips_nested_values(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "value.h5"
    archive.save(path, "run", {"value": value})
    np.testing.assert_equal(archive.load(path, "run"), {"value": value})


def test_load_rejects_wrong_kind_corruption_and_newer_version(tmp_path):
    path = tmp_path / "run.h5"
    archive.save(path, "run", {"x": np.ones(10_000)})
    with pytest.raises(MvcpipeError, match="not an mvcpipe model"):
        archive.load(path, "model")
    path.write_bytes(path.read_bytes().replace(np.ones(1).tobytes(), bytes(8), 1))
    with pytest.raises(MvcpipeError, match=r"run\.h5 is damaged"):
        archive.load(path, "run")
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] += 1
    with pytest.raises(MvcpipeError, match="Upgrade mvcpipe"):
        archive.load(path, "run")


def test_save_keeps_existing_file_when_write_fails(tmp_path):
    path = tmp_path / "run.h5"
    archive.save(path, "run", {"x": 1})
    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    original_handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, original_limits[1]))
    try:
        with pytest.raises(MvcpipeError, match=r"Cannot write .*run\.h5"):
            archive.save(path, "run", {"x": np.ones(500_000)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)
        signal.signal(signal.SIGXFSZ, original_handler)
    assert list(tmp_path.iterdir()) == [path] and archive.load(path, "run") == {"x": 1}
