"""Inference returns plain data, and neither it nor `apply_plan` changes the parsed tables."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from mvcpipe.io.inference.planner import infer_plan
from mvcpipe.io.inputs import parse_inputs
from mvcpipe.io.options import ReadOptions
from mvcpipe.io.read import read_views
from mvcpipe.io.read_plan import TablePlan, apply_plan

OPTIONS = ReadOptions(dropped_names=["g"])


@pytest.fixture
def parsed_inputs(frame_pair, write_csv_files):
    frame_a, frame_b, classes = frame_pair
    paths = write_csv_files(frame_a.assign(label=classes, site="north"), frame_b[::-1].T)
    return parse_inputs(paths, [], None, OPTIONS)


def test_infer_plan_records_orientation_id_column_and_roles(parsed_inputs):
    plan = infer_plan(parsed_inputs, OPTIONS)
    plan_a, plan_b = plan.tables
    assert type(plan_a) is TablePlan and plan.label_index == (0, 1)
    assert (plan_a.transpose, plan_a.id_column, plan_a.column_names) == (False, "id", list("abcde"))
    assert {column.name: column.is_label for column in plan_a.annotations} == {"site": False, "label": True}
    assert plan_b.transpose and plan_b.column_indices.tolist() == [0, 2, 3]
    assert [column.name for column in plan_b.annotations] == ["g"]


def test_infer_and_apply_plan_do_not_change_parsed_tables(parsed_inputs, frame_pair, assert_views_equal):
    for table in parsed_inputs.tables:
        table.values.flags.writeable = False
    snapshot = repr(parsed_inputs)
    plan = pickle.loads(pickle.dumps(infer_plan(parsed_inputs, OPTIONS)))
    first_data, second_data = (apply_plan(parsed_inputs.tables, plan) for _ in range(2))
    assert repr(parsed_inputs) == snapshot and first_data.notes == second_data.notes
    assert_views_equal(second_data, frame_pair[0], frame_pair[1].drop(columns="g"))


def test_apply_plan_executes_edited_plan(parsed_inputs, frame_pair, assert_views_equal):
    plan = infer_plan(parsed_inputs, OPTIONS)
    table_plan = replace(plan.tables[0], column_indices=np.array([4, 0]), column_names=["e", "a"])
    data = apply_plan(parsed_inputs.tables, replace(plan, tables=[table_plan]))
    assert_views_equal(data, frame_pair[0][["e", "a"]])


def test_dropped_view_may_have_batch_column(frame_pair, write_csv_files, assert_views_equal):
    frame_a, frame_b, classes = frame_pair
    paths = write_csv_files(frame_a, frame_b.assign(site=classes), names=["first", "second"])
    assert_views_equal(read_views(paths, drop="second"), frame_a)
