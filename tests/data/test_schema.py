from dataclasses import asdict

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from mvcpipe.data import archive
from mvcpipe.data.modality import MODALITIES
from mvcpipe.data.schema import ViewSchema, build_layout, parse_layout


@st.composite
def generate_schema(draw):
    shape = draw(array_shapes(max_dims=3, max_side=4))
    return ViewSchema(
        name=draw(st.text()),
        kind=draw(st.sampled_from(list(MODALITIES))),
        shape=list(shape),
        columns=draw(st.none() | st.lists(st.text(), min_size=shape[0], max_size=shape[0])),
        mean=draw(arrays(np.float64, shape)),
        zero_filled=draw(st.booleans()),
        dropped=draw(st.lists(st.text(), max_size=3)),
        zeros_are_values=draw(st.booleans()),
    )


SCHEMA_LISTS = st.lists(generate_schema(), max_size=3)


def assert_schemas_equal(actual, expected):
    np.testing.assert_equal(list(map(asdict, actual)), list(map(asdict, expected)))


@given(SCHEMA_LISTS)
def test_parse_layout_inverts_build_layout(schemas):
    layout = build_layout(schemas)
    assert all(type(entry) is dict for entry in layout)
    assert_schemas_equal(parse_layout(layout), schemas)


@given(SCHEMA_LISTS)
def test_layout_round_trips_through_archive(tmp_path_factory, schemas):
    path = tmp_path_factory.getbasetemp() / "layout.h5"
    archive.save(path, "model", {"layout": build_layout(schemas)})
    assert_schemas_equal(parse_layout(archive.load(path, "model")["layout"]), schemas)
