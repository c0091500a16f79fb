"""What libsodium's functions leave of a key, beside a scan of the native stack."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import tracer
from tests.support.dead_stacks import HARNESS, native_residue, reported_residue
from tests.support.programs import compile_files, write_source
from tests.support.projects import Project
from tests.sweeps.sweep import sweep

# Without assembly it chooses no code by the CPU, so that the host runs what tracer does.
SODIUM = Project(
    "libsodium",
    configure="autoreconf --install && ./configure --disable-asm --disable-static",
    make="make -C src",
    test="",
    library="src/libsodium/.libs/libsodium.so",
)
_CALLER = """#include <sodium.h>
static unsigned char out[512], text[200], nonce[32], point[32] = {9};
static void prepare(void) { if (sodium_init()) __builtin_trap(); }
__attribute__((noipa)) void subject(const unsigned char *key) { if (%s) __builtin_trap(); }
"""


class Case(NamedTuple):
    call: str
    secret: str

    def __str__(self):
        return self.call.partition("(")[0]


_AEAD = "(out, 0, text, 200, 0, 0, 0, nonce, key)"
CASES = [
    Case("sodium_is_zero(key, 32)", "n:nlen"),
    Case("sodium_memcmp(key, key, 32)", "b1_:len"),
    Case("crypto_core_hchacha20(out, nonce, key, 0)", "k:32"),
    Case("crypto_stream_chacha20(out, 200, nonce, key)", "k:32"),
    Case("crypto_stream_salsa20(out, 200, nonce, key)", "k:32"),
    Case("crypto_onetimeauth(out, text, 200, key)", "k:32"),
    Case("crypto_shorthash(out, text, 200, key)", "k:16"),
    Case("crypto_secretbox_easy(out, text, 200, nonce, key)", "k:32"),
    Case(f"crypto_aead_chacha20poly1305_ietf_encrypt{_AEAD}", "k:32"),
    Case(f"crypto_aead_xchacha20poly1305_ietf_encrypt{_AEAD}", "k:32"),
    Case("crypto_auth_hmacsha256(out, text, 200, key)", "k:32"),
    Case("crypto_auth_hmacsha512(out, text, 200, key)", "k:32"),
    Case("crypto_generichash(out, 32, text, 200, key, 32)", "key:keylen"),
    Case('crypto_kdf_derive_from_key(out, 32, 1, "contexts", key)', "key:32"),
    Case("crypto_scalarmult(out, key, point)", "n:32"),
    Case("crypto_sign_seed_keypair(out, out + 32, key)", "seed:32"),
]


def check(case):
    build = SODIUM.cached()
    flags = f"-I{build.directory}/src/libsodium/include", f"-Wl,-rpath,{build.library.parent}"
    with tempfile.TemporaryDirectory() as directory:
        source = write_source(directory, _CALLER % case.call + HARNESS)
        parts = [source, build.library]
        program = compile_files(Path(directory, "scanned"), parts, "-Wl,-z,now", *flags)
        native = native_residue(program)
        # The scan counts from the CFA of `subject`, which only passes the key on.
        outer = tracer.residue(program, after="subject", secret="key:32")
        report = tracer.residue(program, after=str(case), secret=case.secret)
    ours = reported_residue(outer)
    missed = (native["copy"] | native["derived"]) - ours["copy"] - ours["derived"]
    counts = "  ".join(f"{kind} {len(ours[kind]):5,} of {len(native[kind]):5,}" for kind in ours)
    print(f"{case!s:44} {counts}")
    assert report.calls == 1 and not report.divergence
    assert report.verdict.status == bool(report.residue)
    assert _places(report) == _places(outer)
    assert ours["copy"] == native["copy"] and ours["derived"] <= native["derived"]
    # A carry or a sign may happen to be the same for three keys, and not for six.
    assert len(missed) <= len(native["derived"]) // 10
    found = len(ours["copy"]) + len(ours["derived"])
    return {
        "bytes that both find": found,
        "bytes that only the scan finds": len(missed),
        "calls": 1,
    }


def _places(report):
    return [(each.address, each.size, each.kind) for each in report.residue]


if __name__ == "__main__":
    sweep(check, CASES)
