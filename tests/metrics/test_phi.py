import pytest

import daskmetrics as dm

SEX = ["male"] * 43 + ["female"] * 44 + ["male"] * 9 + ["female"] * 4
HAND = ["right"] * 87 + ["left"] * 13
PHI = -0.133319729973268


def test_phi_score_and_its_symmetry():
    a, b = [0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]
    assert dm.phi_score(a, b) == dm.phi_score(b, a) == pytest.approx(0.4522670168666454, 1e-15)
    assert dm.phi_score(a, a) == 1


@pytest.mark.parametrize("trivial", [[7, 7, 7, 7], [0, 1, 2, 3]])
def test_phi_score_is_undefined_for_trivial_partitions(trivial):
    assert dm.phi_score([0, 0, 1, 1], trivial) == 0
    assert dm.phi_score(trivial, [0, 0, 1, 1], finite_value=-5) == -5
    for kind in (dm.UndefinedMetricError, ZeroDivisionError, ValueError):
        with pytest.raises(kind, match="one cluster"):
            dm.phi_score([0, 0, 1, 1], trivial, force_finite=False)


@pytest.mark.parametrize(
    ("positive", "sign"),
    [(("female", "left"), 1), (("male", "left"), -1), (("female", "right"), -1), (None, 1)],
)
def test_phi_coefficient_follows_the_positive_values(positive, sign):
    expected = pytest.approx(sign * PHI, abs=1e-15)
    assert dm.phi_coefficient(SEX, HAND, positive=positive) == expected
    assert dm.phi_coefficient(dm.contingency(SEX, HAND), positive=positive) == expected


def test_phi_coefficient_of_a_matrix():
    assert dm.phi_coefficient(dm.Contingency.from_matrix([[43, 44], [9, 4]])) == pytest.approx(PHI)


def test_phi_coefficient_refuses_a_third_value_and_an_unknown_one():
    with pytest.raises(ValueError, match=r"3 values.*phi_score"):
        dm.phi_coefficient([0, 1, 2], [0, 1, 1])
    with pytest.raises(ValueError, match=r"'Female'.*'female'"):
        dm.phi_coefficient(SEX, HAND, positive=("Female", "left"))
