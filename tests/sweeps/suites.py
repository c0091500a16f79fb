"""The example suites of Check and cmocka give their native output and status."""

from tests.support.suites import CHECK_SUITES, CMOCKA_SUITES, check_suite
from tests.sweeps.sweep import sweep

if __name__ == "__main__":
    sweep(check_suite, CHECK_SUITES + CMOCKA_SUITES)
