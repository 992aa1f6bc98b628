"""Turns whatever goes wrong into one message and an exit status."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Iterable
from typing import NoReturn

from layoutc.cli.files import write_output
from layoutc.errors import Error, UsageError
from layoutc.passmanager import Remark

EXIT_ERROR, EXIT_USAGE, EXIT_INTERRUPTED = 1, 2, 130
_STANDARD_ERROR = 2


class ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see '{self.prog} --help')")

    def _print_message(self, message: str, file: object = None) -> None:
        """Help and the version, which argparse would write without a word if that fails."""
        write_output("-", message)


def report(program: str, error: Error) -> None:
    print(error if error.location else f"{program}: {error}", file=sys.stderr)


def show_remarks(remarks: Iterable[Remark], everything: bool) -> None:
    for remark in remarks:
        if everything or remark.kind == "declined":
            print(remark, file=sys.stderr)


def _fill_closed_streams() -> None:
    """Else the next file opened would stand in for one, and messages would go to standard output."""
    while (spare := os.open(os.devnull, os.O_RDWR)) <= _STANDARD_ERROR:
        pass
    os.close(spare)
    sys.stderr = sys.stderr or os.fdopen(_STANDARD_ERROR, "w")


def guarded(program: str, command: Callable[[], int]) -> int:
    """Runs a command. With LAYOUTC_TRACEBACK set, a bug in layoutc or a plug-in shows its stack."""
    _fill_closed_streams()
    try:
        return command()
    except Error as error:
        report(program, error)
        return EXIT_USAGE if isinstance(error, UsageError) else EXIT_ERROR
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        return EXIT_ERROR
    except OSError as error:  # Such as a full disk under a temporary file.
        report(program, Error(str(error)))
        return EXIT_USAGE
    except Exception as fault:
        report(program, internal_fault(fault))
        return EXIT_ERROR


def internal_fault(fault: Exception, where: str = "") -> Error:
    """Raises the fault again if its stack is wanted."""
    if os.environ.get("LAYOUTC_TRACEBACK"):
        raise fault
    advice = "set LAYOUTC_TRACEBACK=1 to see where"
    return Error(f"internal fault{where}, {type(fault).__name__}: {fault} ({advice})")
