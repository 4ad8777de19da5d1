"""`python -m tests.benchmarks [NAME...]` prints the tables of docs/performance.md."""

import sys
from importlib import import_module

NAMES = ["native", "masking", "dialects", "scaling", "start", "tui", "relay", "stores", "runs", "peers"]
VERDICTS = {True: "met", False: "**missed**", None: ""}


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def main(names):
    if unknown := set(names) - set(NAMES):
        sys.exit(f"There is no benchmark {', '.join(unknown)}. The names: {', '.join(NAMES)}.")
    missed = False
    print_row("Work", "Target", "Measured", "")
    print_row(*["---"] * 4)
    for name in [name for name in names if name != "peers"]:
        for work, target, measured, met in import_module(f"tests.benchmarks.{name}").rows():
            print_row(work, target, measured, VERDICTS[met])
            missed |= met is False
    if "peers" in names:
        print()
        print_row("Client", "Stream cut at a frame boundary", "Frames sent twice")
        print_row(*["---"] * 3)
        for row in import_module("tests.benchmarks.dialects").peers():
            print_row(*row)
    sys.exit(missed)


if __name__ == "__main__":
    main(sys.argv[1:] or NAMES)
