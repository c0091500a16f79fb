"""Drives Debian's Firefox and WebKit, over loopback, on pages from file://."""

import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from glob import glob

_PATIENCE = 90
# With no name lookups and no proxy, Firefox reaches none of its maker's services.
_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "fission.autostart": False,
}
_MARIONETTE = {"url": "Navigate", "execute/sync": "ExecuteScript", "actions": "PerformActions"}


class Driver:
    """`send` takes a WebDriver command of a session, and its parameters."""

    def __init__(self, send):
        self._send = send

    def open(self, path):
        self._send("url", {"url": path.as_uri()})
        self.wait("document.querySelector('main')")

    def value(self, expression):
        return self._send("execute/sync", {"script": f"return {expression}", "args": []})

    def wait(self, condition):
        _retry(lambda: self.value(f"!!({condition})"), condition)

    def text(self, selector):
        return self.value(f"document.querySelector({selector!r})?.textContent")

    def press(self, *keys):
        moves = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self._send("actions", {"actions": [{"type": "key", "id": "keys", "actions": moves}]})

    def click(self, selector, text=""):
        """The first such element that has the text."""
        element = f"""[...document.querySelectorAll({selector!r})]
            .find((each) => each.textContent.includes({text!r}))"""
        self.value(f"{element}.scrollIntoView({{ block: 'nearest' }})")
        # Scrolling redraws the rows in the next frame, which would lose a click under way.
        self.value("window.drawn = false, requestAnimationFrame(() => { window.drawn = true })")
        self.wait("window.drawn")
        box = self.value(f"{element}.getBoundingClientRect().toJSON()")
        x, y = round(box["x"] + min(box["width"] / 2, 60)), round(box["y"] + box["height"] / 2)
        moves = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        source = {"type": "pointer", "id": "pointer", "parameters": {"pointerType": "mouse"}}
        moves.insert(0, {"type": "pointerMove", "x": x, "y": y})
        self._send("actions", {"actions": [source | {"actions": moves}]})


@contextmanager
def firefox(directory):
    """Debian has no geckodriver, so this speaks Marionette, which has the same commands."""
    port, profile = _free_port(), directory / "profile"
    profile.mkdir()
    preferences = (_PREFERENCES | {"marionette.port": port}).items()
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in preferences)
    (profile / "user.js").write_text("\n".join(lines))
    with (
        _running(directory, "firefox-esr", "--headless", "--marionette", "--profile", profile),
        _retry(lambda: socket.create_connection(("127.0.0.1", port), _PATIENCE), "Firefox") as line,
        line.makefile("rwb") as stream,
    ):

        def receive():
            return json.loads(
                stream.read(int(b"".join(iter(lambda: stream.read(1) or b":", b":"))))
            )

        def send(command, parameters):
            name = _MARIONETTE.get(command, command)
            message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
            stream.write(b"%d:%b" % (len(message), message))
            stream.flush()
            _, _, error, result = receive()
            assert not error, error
            return result and result.get("value")

        receive()
        send("NewSession", {})
        yield Driver(send)


@contextmanager
def webkit(directory):
    port, [binary] = _free_port(), glob("/usr/lib/*/webkit2gtk-4.*/MiniBrowser")[-1:]

    def post(path, parameters):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=_PATIENCE)
        connection.request("POST", path, json.dumps(parameters))
        response = connection.getresponse()
        value = json.load(response)["value"]
        assert response.status == 200, value
        return value

    options = {"webkitgtk:browserOptions": {"binary": binary, "args": ["--automation"]}}
    with _running(directory, "xvfb-run", "-a", "WebKitWebDriver", f"--port={port}"):
        session = _retry(
            lambda: post("/session", {"capabilities": {"alwaysMatch": options}}), "WebKit"
        )
        yield Driver(lambda name, data: post(f"/session/{session['sessionId']}/{name}", data))


@contextmanager
def _running(home, program, *arguments):
    assert shutil.which(program), f"{program} is not on PATH: `make sweep-browsers` installs it"
    environment = {"PATH": os.environ["PATH"], "HOME": str(home)}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        [program, *arguments], env=environment, process_group=0, **quiet
    ) as child:
        try:
            yield
        finally:
            os.killpg(child.pid, signal.SIGTERM)


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _retry(attempt, what):
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        try:
            if result := attempt():
                return result
        except ConnectionRefusedError:
            pass
        time.sleep(0.25)
    raise TimeoutError(f"waited in vain for {what}")
