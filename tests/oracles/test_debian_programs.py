"""Programs that others wrote give their native output."""

import pytest

from tests.support.debian_programs import JOBS


@pytest.mark.parametrize("job", JOBS, ids=str)
def test_output(job):
    assert job.traced(1, detail="frames").stdout == job.native(1)
