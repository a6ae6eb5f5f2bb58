"""The tests share one compile cache, and leave the user's alone."""

import os
import shutil
import tempfile


def pytest_configure(config):
    # Workers of pytest-xdist inherit the variable.
    if not hasattr(config, "workerinput"):
        folder = os.environ["MXLITE_CACHE_DIR"] = tempfile.mkdtemp(prefix="mxlite-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
