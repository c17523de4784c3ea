"""`sparsight explore`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import sparsight
from sparsight.cli.outputs import say


def explore(
    model: Path,
    /,
    *,
    port: Annotated[int, Parameter(help="The port on 127.0.0.1. By default, any that is free.")] = 0,
    browser: Annotated[bool, Parameter(help="Open the page in the browser.")] = True,
) -> None:
    """Serve a page on which to try an object or a causes model. Ctrl-C stops it."""
    import threading
    import webbrowser

    from sparsight.report.explore import server

    with server.listen(port) as listener:
        app = server.make_app(sparsight.load(model), model.name)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        say(f"Serving {model} at {address} until Ctrl-C.")
        if browser:  # on a thread, since some browsers do not return until they are closed
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.make_server(app).run([listener])
