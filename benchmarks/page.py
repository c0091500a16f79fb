"""The size of large pages, and how long they take to build, open and seek in Chromium.

Run `make bench-page`. Arguments pick workloads by name.
"""

import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

import tracer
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


def measure(browser, directory, name):
    source, path = directory / f"{name}.c", directory / f"{name}.html"
    source.write_text(WORKLOADS[name])
    start = time.process_time()
    tracer.view(source).save(path)
    build = time.process_time() - start
    with opened(browser, path) as tab:
        opening = tab.evaluate(_PAINTED) / 1000
        steps = int(tab.get_attribute(".chart input", "max")) + 1
        draw = random.Random(0)
        seeks = [tab.evaluate(_SEEK, draw.random()) for _ in range(SEEKS)]
    size, median = path.stat().st_size / 1e6, statistics.median(seeks)
    return (
        f"| {name} | {steps:,} | {build:.0f} s | {size:.1f} MB | {opening:.2f} s "
        f"| {median:.0f} ms | {max(seeks):.0f} ms |"
    )


def main():
    print("| Workload | Steps | Build | Size | Open | Seek, median | Seek, worst |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as directory, chromium() as browser:
        for name in sys.argv[1:] or WORKLOADS:
            print(measure(browser, Path(directory), name), flush=True)


if __name__ == "__main__":
    main()
