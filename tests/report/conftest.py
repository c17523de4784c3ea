import os
import shutil
import threading
from contextlib import ExitStack

import pandas as pd
import pytest

from sparsight import BinaryMaximalCauses, ObjectModel
from sparsight.datasets import make_bars, make_objects
from sparsight.report import server

MARKUP = '</script><img src=x onerror="document.title=1">$^$'


@pytest.fixture(scope="session")
def objects():
    toys = make_objects(n_views=12)
    return ObjectModel(random_state=0).fit(toys.images[:36], [MARKUP] * 12 + ["second"] * 12 + ["third"] * 12)


@pytest.fixture(scope="session")
def table():
    rows = pd.DataFrame(make_bars(random_state=0)[0], columns=[MARKUP, *(f"cell {at}" for at in range(1, 25))])
    return BinaryMaximalCauses(10, random_state=0).fit(rows)


@pytest.fixture(scope="session")
def bars():
    model = BinaryMaximalCauses(10, random_state=0, threshold=127).fit(255 * make_bars(random_state=0)[0])
    model.preprocessing_ = {"image_shape": [5, 5]}
    return model


@pytest.fixture
def serve():
    """Starts a model's page on a free loopback port, and returns the port."""
    with ExitStack() as cleanup:

        def start(model):
            listener = cleanup.enter_context(server.listen(0))
            running = server.make_server(server.make_app(model, MARKUP))
            thread = threading.Thread(target=running.run, args=[[listener]])
            thread.start()
            cleanup.callback(thread.join)
            cleanup.callback(setattr, running, "should_exit", True)
            return listener.getsockname()[1]

        yield start


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if path is None:
        pytest.skip("needs chromium on the PATH, or its path in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """A page that fails its test on any script error, or any request that leaves the machine."""
    page, faults = browser.new_page(viewport={"width": 1150, "height": 900}), []
    page.on("pageerror", faults.append)
    page.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1:", "data:", "file:")) or faults.append(sent))
    yield page
    assert page.locator("img[src=x]").count() == 0
    page.close()
    assert not faults
