from tests.support.programs import run_cli


def test_a_whole_toolchain_passes():
    result = run_cli("doctor")
    assert result.returncode == 0
    assert [line.split()[-1] for line in result.stdout.splitlines()] == [b"ok"] * 5


def test_a_missing_compiler_gets_install_lines():
    result = run_cli("doctor", "--cc", "absent-gcc")
    assert result.returncode == 1
    assert b"sudo apt install gcc" in result.stdout
