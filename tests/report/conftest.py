import os
import shutil
import threading
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest

from sparsight import BinaryMaximalCauses, CauseModel, ObjectModel
from sparsight.datasets import make_bars, make_objects
from sparsight.report.explore import server

MARKUP = '</script><img src=x onerror="document.title=1">$^$'
LONG = "Which of these side dishes are typically served at your dinner? Please select all that apply. - "
PHONE, DESKTOP = {"width": 390, "height": 760}, {"width": 1280, "height": 900}


@pytest.fixture(scope="session")
def toys():
    return make_objects(n_views=12)


@pytest.fixture(scope="session")
def objects(toys):
    return ObjectModel(random_state=0).fit(toys.images[:36], [MARKUP] * 12 + ["second"] * 12 + ["第三"] * 12)


@pytest.fixture(scope="session")
def rows():
    names = [MARKUP, *(f"cell {at}" for at in range(1, 20)), "13", "Café", LONG + "corn", LONG + "rolls", "発熱"]
    return pd.DataFrame(make_bars(400, "noisy", random_state=0)[0], columns=names)


@pytest.fixture(scope="session")
def table(rows):
    return BinaryMaximalCauses(10, random_state=0).fit(rows).assess(rows)


@pytest.fixture(scope="session")
def animals():
    kinds = [[1, 0, 2, "eggs"]] * 40 + [[0, 1, 4, "live"]] * 20
    return CauseModel(0, 2, random_state=0).fit(pd.DataFrame(kinds, columns=["feathers", "fur", "legs", "young"]))


@pytest.fixture(scope="session")
def noise():
    return (np.random.default_rng(0).random((60, 12)) < 0.3).astype(int)


@pytest.fixture(scope="session")
def bars():
    model = BinaryMaximalCauses(10, random_state=0, threshold=127).fit(255 * make_bars(random_state=0)[0])
    model.preprocessing_ = {"image_shape": [5, 5]}
    return model


class Servers:
    """Serves models' pages on loopback."""

    def __init__(self):
        self.running = ExitStack()

    def start(self, model, port=0):
        listener = self.running.enter_context(server.listen(port))
        running = server.make_server(server.make_app(model, MARKUP))
        thread = threading.Thread(target=running.run, args=[[listener]])
        thread.start()
        self.running.callback(thread.join)
        self.running.callback(setattr, running, "should_exit", True)
        return listener.getsockname()[1]

    def stop(self):
        self.running.close()


@pytest.fixture
def servers():
    yield (servers := Servers())
    servers.stop()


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
    page, faults = browser.new_page(viewport=DESKTOP), []
    page.on("pageerror", faults.append)
    page.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1:", "data:", "file:")) or faults.append(sent))
    yield page
    assert page.locator("img[src=x]").count() == 0
    page.close()
    assert not faults


@pytest.fixture(scope="session")
def network_objects(toys):
    return ObjectModel(engine="network", random_state=0).fit(toys.images[:24:4], toys.labels[:24:4])
