"""As many of the known answers as an emulated CPU solves in a minute or two, for `make test-aarch64`."""

import pytest

from matrix import CASES_2D, assert_answers, solve_all
from test_answers import PUBLISHED, jobs_for

pytestmark = pytest.mark.platform


@pytest.mark.parametrize("driver", ["omp", "hybrid"])
def test_every_method_gives_the_published_answers(build, driver):
    assert_answers(solve_all(build, driver, 2, jobs_for(["problem1", "problem1-3d"])), PUBLISHED)


def test_cg_solves_the_cases_on_two_ranks(build, expected):
    assert_answers(solve_all(build, "mpi", 2, [{"deck": deck} for deck in [*CASES_2D, "box3d"]]), expected)
