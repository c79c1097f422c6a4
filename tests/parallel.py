"""The whole suite runs on two cores; tests that are named on the command line run in process."""

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_xdist_auto_num_workers(config):
    return 0 if config.args_source == config.ArgsSource.ARGS else 2
