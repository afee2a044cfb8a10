import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clin_assets.core.statistics import Bootstrap, interval


def test_the_interval_of_a_mean_is_as_wide_as_theory_says():
    values = np.random.default_rng(0).normal(size=400)
    patients = [str(number) for number in range(400)]
    value, low, high = interval(Bootstrap(patients).mean(values, patients))
    assert value == pytest.approx(values.mean())
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)


def test_more_notes_of_the_same_patients_do_not_narrow_the_interval():
    values, patients = np.arange(20.0), [str(number) for number in range(20)]
    bootstrap = Bootstrap(patients)
    assert bootstrap.mean(np.tile(values, 10), patients * 10) == pytest.approx(bootstrap.mean(values, patients))


@given(st.permutations(list("abcdef")))
def test_the_order_of_patients_changes_no_draw(patients):
    assert (Bootstrap(patients, 20).counts == Bootstrap("abcdef", 20).counts).all()
