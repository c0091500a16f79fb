"""The upstream sources of Debian's packages, which apt fetches into the cache."""

import os
import platform
import re
import subprocess
import tempfile
from pathlib import Path

from tests.support.corpus import CACHE, appearing
from tests.support.programs import write_source


def debian_sources(*packages, release=""):
    """The directory of each package. They are shared, so nothing may change them.

    `release` is a code name, for another release than the host's.
    """
    suffix = f"-{release}-sources" if release else "-sources"
    directories = {package: CACHE / f"{package}{suffix}" for package in packages}
    if missing := [package for package in packages if not directories[package].exists()]:
        with tempfile.TemporaryDirectory() as work:
            _download(missing, release, work)
            for package in missing:
                (archive,) = Path(work).glob(f"{package}_*.orig.tar.[gxb]*[z2]")
                with appearing(directories[package]) as draft:
                    unpack = ["tar", "-xf", archive, "-C", draft, "--strip-components=1"]
                    subprocess.run(unpack, check=True)
    return list(directories.values())


def _download(packages, release, work):
    """apt gets lists of its own, so the system's need no `deb-src` lines."""
    for name in ("parts", "lists/partial"):
        os.makedirs(f"{work}/{name}")
    for path in (*Path("/etc/apt").glob("*.list"), *Path("/etc/apt/sources.list.d").iterdir()):
        text = re.sub(r"(?m)^(Types: )?deb(?=\s)", r"\1deb-src", path.read_text())
        if release:
            own = platform.freedesktop_os_release()["VERSION_CODENAME"]
            text = re.sub(rf"(?<=\s){own}\b", release, text)
        write_source(f"{work}/parts", text, path.name)
    places = {"Etc::SourceParts": "parts", "Etc::SourceList": "none", "State::Lists": "lists"}
    options = [f"-oDir::{key}={work}/{name}" for key, name in (places | {"Cache": ""}).items()]
    for words in ["update"], ["source", "--download-only", *packages]:
        subprocess.run(["apt-get", "-qq", *options, *words], cwd=work, check=True)
