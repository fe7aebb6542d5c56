import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mvcpipe.analysis.outcomes import SurvivalColumns, parse_outcomes
from mvcpipe.analysis.survival import compare_survival
from mvcpipe.errors import InputError


def build_outcomes(times, events, option="time,status"):
    columns = SurvivalColumns.parse(option)
    return parse_outcomes(pd.DataFrame({"time": times, columns.event: events}), columns)


def test_curves_and_log_rank_match_lifelines():
    """Recorded from lifelines 0.30.0: multivariate_logrank_test and KaplanMeierFitter."""
    i = np.arange(60)
    survival = compare_survival(build_outcomes((i * i * 7 % 31) * (1 + i % 4), i % 5 != 0), i % 4)
    assert (survival.statistic, survival.p) == pytest.approx((19.52701446942823, 0.00021269662463048773))
    curve = survival.curves[2]
    assert curve.median == 42
    time_indices = curve.times.searchsorted([10, 40, 80], side="right") - 1
    assert curve.survival[time_indices] == pytest.approx([0.8666666667, 0.5133333333, 0.11])


@given(st.integers(0, 10**6))
def test_log_rank_matches_scipy_with_an_empty_cluster(seed):
    rng = np.random.default_rng(seed)
    times, events, labels = rng.integers(12, size=40), rng.random(40) < 0.7, 2 * (np.arange(40) % 2)
    groups = [
        stats.CensoredData.right_censored(times[labels == cluster], ~events[labels == cluster])
        for cluster in (0, 2)
    ]
    assert compare_survival(build_outcomes(times, events), labels).p == pytest.approx(
        stats.logrank(*groups).pvalue
    )


@pytest.mark.parametrize(
    ("events", "option"),
    [
        ([1, 0, np.nan], "time,status"),
        ([True, False, None], "time,status"),
        (["1:DECEASED", "0:LIVING", ""], "time,status"),
        (["Dead", "Alive", "Not Reported"], "time,vital_status"),
        (["Recurred/Progressed", "DiseaseFree", "[Not Available]"], "time,status"),
        (["YES", "no", "NA"], "time,status"),
        ([2, 1, np.nan], "time,status=2"),
        ([0, 1, np.nan], "time,censored=0"),
    ],
)
def test_event_codings_are_parsed(events, option):
    outcomes = build_outcomes([3, 4, 5], events, option)
    assert (outcomes.rows.tolist(), outcomes.events.tolist()) == ([0, 1], [True, False])


def test_missing_and_negative_times_are_excluded():
    outcomes = build_outcomes(["3", "[Not Available]", None, "-1", "0", "'--"], [1] * 6)
    assert (outcomes.rows.tolist(), outcomes.times.tolist()) == ([0, 4], [3, 0])


@pytest.mark.parametrize(
    ("times", "events", "option", "message"),
    [
        ([1, 2], [1, 2], "time,status", "status=VALUE"),
        ([1, 2], [0, 1], "time,censored", "censored=VALUE"),
        ([1, 2], [0, 1], "time,status=dead", "It has 0, 1"),
        (["soon", 2], [0, 1], "time,status", "has 'soon'"),
        ([1, 2], [0, 1], "days,status", "'days' is not among the annotations"),
        ([1, 2], [0, 1], "time", "TIME,EVENT"),
        ([np.nan, 2], [0, np.nan], "time,status", "no sample has both"),
    ],
)
def test_invalid_or_ambiguous_outcomes_raise_input_error(times, events, option, message):
    with pytest.raises(InputError, match=message):
        build_outcomes(times, events, option)


@pytest.mark.parametrize(("events", "labels"), [([0, 0, 0], [0, 1, 1]), ([1, 0, 1], [1, 1, 1])])
def test_p_value_is_one_without_events_or_with_one_cluster(events, labels):
    assert compare_survival(build_outcomes([1, 2, 3], events), np.array(labels)).p == 1
