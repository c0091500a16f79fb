import signal


def pytest_configure():
    # A test run in the background ignores SIGINT, and the commands under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
