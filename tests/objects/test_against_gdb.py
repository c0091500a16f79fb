import pytest

from tests.support.objects import check_objects


@pytest.mark.parametrize("flags", [("-m64", "-O0"), ("-m32", "-O2")], ids=" ".join)
def test_objects_have_the_values_of_a_native_run(tmp_path, flags):
    counts = check_objects(tmp_path, flags, seed=1, stops=6)
    assert counts["blocks"] > 30 and counts["pointers"] > 30 and counts["values"] > 200
