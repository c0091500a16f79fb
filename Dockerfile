# An x86-64 Linux for tracer on other hosts: see docs/install.md.
FROM debian:12-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        gcc-multilib g++-multilib libc6-dev python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml setup.py README.md LICENSE /src/
COPY scripts/tracer scripts/tracer-exec /src/scripts/
COPY tracer /src/tracer
RUN python3 -m venv /opt/tracer && /opt/tracer/bin/pip install --no-cache-dir /src
WORKDIR /work
ENTRYPOINT ["/opt/tracer/bin/tracer"]
