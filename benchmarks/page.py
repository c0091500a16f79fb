"""The size of large pages, and how long they take to build, open and seek in Chromium.

Run `make bench-page`. Arguments pick workloads by name, and --tracer measures another release.
"""

import argparse
import os
import random
import statistics
import sys
import tempfile
from pathlib import Path

from tests.support.browser import chromium, opened

SEEKS = 200

WORKLOADS = {
    "recursion": """
        int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
        int main(void) { return fib(22) + fib(16) < 0; }""",
    "sorting": """
        int main(void) {
            int a[330];
            for (int i = 0; i < 330; i++) a[i] = i * 7919 % 1009;
            for (int i = 0; i < 330; i++)
                for (int j = 1; j < 330 - i; j++)
                    if (a[j - 1] > a[j]) { int t = a[j]; a[j] = a[j - 1]; a[j - 1] = t; }
        }""",
    # The worst case for size: nearly every value is 64 new random bits.
    "random": """
        int main(void) {
            unsigned long x = 88172645463325252;
            for (int i = 0; i < 83500; i++) { x ^= x << 13; x ^= x >> 7; x ^= x << 17; }
        }""",
    "nesting": """
        int down(int n) { return n ? down(n - 1) + 1 : 0; }
        int main(void) { return down(100000) < 0; }""",
    "list": """
        #include <stdlib.h>
        struct node { int value; struct node *next; } *head;
        int main(void) {
            for (int i = 0; i < 5000; i++) {
                struct node *n = malloc(sizeof *n);
                n->value = i, n->next = head, head = n;
            }
            for (int round = 0; round < 16; round++)
                for (struct node *p = head; p; p = p->next) p->value += round;
        }""",
    "locals": "int main(void) { int v0 = 1;"
    + "".join(f"\nint v{n + 1} = v{n} + 1;" for n in range(1999))
    + "}",
}

# A message posted from an animation frame arrives once that frame has been painted.
_PAINTED = """new Promise((done) => requestAnimationFrame(() => {
  const channel = new MessageChannel();
  channel.port1.onmessage = () => done(performance.now());
  channel.port2.postMessage(0);
}))"""
_SEEK = f"""async (fraction) => {{
  const slider = document.querySelector(".chart input");
  slider.value = Math.round(fraction * slider.max);
  const start = performance.now();
  slider.dispatchEvent(new Event("input"));
  return (await {_PAINTED}) - start;
}}"""


def build(command, source, path):
    """The CPU seconds and the peak megabytes of the whole command, with gcc and the run."""
    child = os.posix_spawn(command, [command, "view", source, "-o", path], os.environ)
    _, status, usage = os.wait4(child, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure(browser, command, directory, name):
    source, path = directory / f"{name}.c", directory / f"{name}.html"
    source.write_text(WORKLOADS[name])
    seconds, memory = build(command, source, path)
    with opened(browser, path) as tab:
        opening = tab.evaluate(_PAINTED) / 1000
        steps = int(tab.get_attribute(".chart input", "max")) + 1
        draw = random.Random(0)
        seeks = [tab.evaluate(_SEEK, draw.random()) for _ in range(SEEKS)]
    size, median = path.stat().st_size / 1e6, statistics.median(seeks)
    return (
        f"| {name} | {steps:,} | {seconds:.1f} s | {memory:.0f} MB | {size:.1f} MB "
        f"| {opening:.2f} s | {median:.0f} ms | {max(seeks):.0f} ms |"
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--tracer", default=Path(sys.executable).with_name("tracer"))
    parser.add_argument("names", nargs="*", default=WORKLOADS)
    options = parser.parse_args()
    print("| Workload | Steps | Build | Memory | Size | Open | Seek, median | Seek, worst |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as directory, chromium() as browser:
        for name in options.names:
            print(measure(browser, options.tracer, Path(directory), name), flush=True)


if __name__ == "__main__":
    main()
