"""The bug programs and their twins, with the gcc and glibc of Debian's testing release.

It needs root. The checks run in a chroot with this checkout and this Python mounted in it, so
nothing is compiled anew. The arguments go to check_hardened.py.
"""

import argparse
import os
import shutil
import subprocess
import sys
import sysconfig

from tests.support.corpus import CACHE
from tests.support.programs import ROOT

DEBIAN = CACHE / "debian-testing"
# The compilers, and the libraries that Python's own modules need.
PACKAGES = "gcc,g++,gcc-multilib,g++-multilib,libexpat1,libffi8"
# The mounts are private to the new namespace, and end with it.
_ENTER = """set -e
root=$1; shift
while [ "$1" != -- ]; do
    if [ -d "$1" ]; then mkdir -p "$root$1"; else touch "$root$1"; fi
    mount --rbind "$1" "$root$1"; shift
done
shift
exec chroot "$root" "$@"
"""


def mirror():
    """The one that this machine's apt uses."""
    command = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    found = subprocess.check_output(command, text=True).split()
    assert found, "apt knows no Debian mirror: run `apt-get update` on a Debian system"
    return found[0]


def bootstrap():
    if not DEBIAN.exists():
        partial = DEBIAN.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        options = "--variant=minbase", f"--include={PACKAGES}"
        command = ["debootstrap", *options, "testing", partial, mirror()]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        partial.rename(DEBIAN)


def inside(*command):
    """The command line that runs `command` in the root."""
    python = [sys.base_prefix]
    if sys.base_prefix == "/usr":
        python = [sys._base_executable, sysconfig.get_path("stdlib")]
    mounts = "/proc", "/dev", ROOT, sys.prefix, *python
    start = "env", f"--chdir={ROOT}", "TMPDIR=/tmp", "PATH=/usr/bin"
    return ["unshare", "--mount", "sh", "-c", _ENTER, "sh", DEBIAN, *mounts, "--", *start, *command]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--jobs", type=int, default=1)
    jobs = parser.parse_known_args()[0].jobs
    if os.geteuid():
        sys.exit("This sweep needs root, for debootstrap and chroot.")
    bootstrap()
    for command in ("gcc", "--version"), ("getconf", "GNU_LIBC_VERSION"):
        print(subprocess.check_output(inside(*command), text=True).splitlines()[0], flush=True)
    # The sweep compares hardened builds with plain ones, so the tests vouch for the plain ones.
    plain = "pytest", "--quiet", f"--numprocesses={jobs}", "tests/check/test_bugs.py"
    hardened = "tests.sweeps.check_hardened", *sys.argv[1:]
    results = [subprocess.run(inside(sys.executable, "-m", *each)) for each in (plain, hardened)]
    sys.exit(any(result.returncode for result in results))


if __name__ == "__main__":
    main()
