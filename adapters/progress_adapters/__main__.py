"""Start the command."""

import gc
import os
import sys


def main() -> None:
    gc.disable()  # modules live to the end, and searching them for garbage would take a tenth of a short run
    from progress_adapters import cli

    gc.freeze()
    gc.enable()
    if sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING"):
        for stream in filter(None, [sys.stdout, sys.stderr]):  # a pipe or file would get a legacy code page
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    cli.main(prog_name="agent-progress", windows_expand_args=False)  # a prompt may hold a * or a %


if __name__ == "__main__":
    main()
