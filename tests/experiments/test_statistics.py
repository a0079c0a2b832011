import pytest

from chatlab_tui.experiments.reports import statistics


# Newcombe (1998), Statistics in Medicine 17, 857-872: the score method without continuity correction.
@pytest.mark.parametrize(
    ("hits", "total", "interval"),
    [
        (81, 263, (0.2553, 0.3662)),
        (15, 148, (0.0624, 0.1605)),
        (0, 20, (0, 0.1611)),
        (1, 29, (0.0061, 0.1718)),
    ],
)
def test_wilson_intervals_match_newcombe(hits, total, interval):
    assert statistics.share(hits, total).interval == pytest.approx(interval, abs=5e-5)
    mirrored = statistics.share(total - hits, total).interval
    assert mirrored == pytest.approx((1 - interval[1], 1 - interval[0]), abs=5e-5)


@pytest.mark.parametrize(
    ("freedom", "value"),
    [(1, 12.706), (2, 4.303), (3, 3.182), (4, 2.776), (9, 2.262), (30, 2.042), (100, 1.984), (20_000, 1.960)],
)
def test_critical_values_match_the_t_table(freedom, value):
    assert statistics.t_critical(freedom) == pytest.approx(value, abs=5e-4)


def test_a_mean_matches_rs_paired_t_test_on_students_sleep_data():
    estimate = statistics.mean([1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4])
    assert estimate.value == pytest.approx(1.58)
    assert estimate.interval == pytest.approx((0.7001142, 2.4598858), abs=1e-7)


def test_one_score_has_no_interval():
    assert statistics.mean([7]) == statistics.Estimate(7, None)
