"""The `metalx` command."""

import ctypes
import os
import signal
import sys

from metalx.library import library_path


def main() -> int:
    """Runs the command in the native library."""
    # Python's own handler would wait for the command to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    arguments = [b"metalx", *map(os.fsencode, sys.argv[1:])]
    library = ctypes.CDLL(library_path())
    if not hasattr(library, "metalx_command"):
        # `METALX_PJRT_LIBRARY` names a checkout's plugin, and Cargo builds the command beside that.
        os.execv(library_path().resolve().with_name("metalx"), arguments)
    command = library.metalx_command
    command.argtypes = [ctypes.POINTER(ctypes.c_char_p), ctypes.c_size_t]
    command.restype = ctypes.c_bool
    return 0 if command((ctypes.c_char_p * len(arguments))(*arguments), len(arguments)) else 1


if __name__ == "__main__":
    sys.exit(main())
