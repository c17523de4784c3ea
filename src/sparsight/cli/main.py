"""The `sparsight` command: finds the sub-command, runs it, and turns whatever goes wrong into one line."""

import errno
import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from io import TextIOWrapper

from cyclopts import App, CycloptsError, Parameter

from sparsight._core.progress import show_progress
from sparsight.cli.outputs import say

_COMMANDS = {
    "demo": ("demo", "Train both models on built-in data and draw the results."),
    "causes": ("app", "Find overlapping causes in yes/no tables and baskets."),
    "objects": ("app", "Recognise, complete and segment objects in pictures."),
    "dictionary": ("app", "Learn dictionaries and sparse codes."),
    "denoise": ("denoise", "Remove noise from images, stacks and signals."),
    "inpaint": ("inpaint", "Fill in gaps in images, stacks and signals."),
    "table": ("table", "Show how a table is read, column by column."),
    "report": ("report", "Write a page that shows what a model has learned."),
    "explore": ("explore", "Try a model in the browser."),
    "reproduce": ("reproduce", "Rerun an experiment from the papers."),
    "compile": ("compile_kernels", "Compile the models now, so that their first runs start at once."),
}
_INTERRUPTED = 130
_PIPE_CLOSED = 141
_REMEDIES = {
    errno.ENOENT: "Check the path.",
    errno.EACCES: "Check its permissions, or choose another path.",
    errno.EISDIR: "Name a file.",
    errno.ENOSPC: "Free some space or write elsewhere; existing files are unchanged.",
    errno.EROFS: "Write somewhere else.",
}


def _version() -> str:
    from importlib.metadata import version

    return version("sparsight")


app = App(
    name="sparsight",
    help="Explain data by a few active causes.",
    version=_version,
    help_format="plaintext",
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
)
for _position, (_name, (_attribute, _summary)) in enumerate(_COMMANDS.items()):
    app.command(f"sparsight.cli.{_name}:{_attribute}", name=_name, help=_summary, sort_key=_position)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line (by default the process's own) and return its exit status."""
    if arguments is not None:
        return _run_and_report(arguments)
    signal.signal(signal.SIGINT, _interrupt)
    signal.signal(signal.SIGTERM, _interrupt)
    _print_any_text()
    gc.set_threshold(100_000)  # importing the libraries makes many objects and no garbage
    status = _run_and_report(sys.argv[1:])
    gc.freeze()  # or Python would spend a good part of a short command collecting Numba's objects on its way out
    return status


def _run_and_report(arguments: Sequence[str]) -> int:
    try:
        _run(list(arguments))
        sys.stdout.flush()
    except CycloptsError as error:
        command = " ".join(["sparsight", *(error.command_chain or ())])
        say(f"Error: {error} See '{command} --help'.")
        return 2
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush would complain
        return _PIPE_CLOSED
    except Exception as error:
        if os.environ.get("SPARSIGHT_DEBUG"):
            raise
        say(f"Error: {_explain(error)}")
        return 1
    return 0


def _run(arguments: list[str]) -> None:
    command, bound, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
    if isinstance(getattr(command, "__self__", None), App):  # --help or --version
        command(*bound.args, **bound.kwargs)
        return
    from sparsight._core.persist.checkpoint import keeping_checkpoints
    from sparsight.cli.compile_notice import announce_compilation

    with warnings.catch_warnings(), show_progress(), announce_compilation(), keeping_checkpoints():
        warnings.filterwarnings("ignore", module=r"PIL|openpyxl")  # about metadata and styles, which we do not use
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
        command(*bound.args, **bound.kwargs)


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror}. {_REMEDIES.get(error.errno or 0, '')}"
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer rows or a smaller model, or save the rows as a folder of shards."
    if isinstance(error, ValueError | OSError | ImportError):
        return str(error)
    return f"{type(error).__name__}: {error}. This is a fault in sparsight; SPARSIGHT_DEBUG=1 shows where."


def _interrupt(number: int, _: object) -> None:
    """Unwind as usual, which removes half-written files. That waits for busy threads, so a second signal kills."""
    signal.signal(number, signal.SIG_DFL)
    os.write(2, b"Interrupted.\n" if threading.active_count() == 1 else b"Interrupted. Ctrl-C again stops at once.\n")
    raise KeyboardInterrupt


def _print_any_text() -> None:
    """Redirected output is UTF-8, as result files are. A terminal keeps its encoding, and escapes what it lacks."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
