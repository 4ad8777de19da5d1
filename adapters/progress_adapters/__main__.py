"""Start the command."""

import gc


def main() -> None:
    gc.disable()  # modules live to the end, and searching them for garbage would take a tenth of a short run
    from progress_adapters import cli

    gc.freeze()
    gc.enable()
    cli.main(prog_name="agent-progress")


if __name__ == "__main__":
    main()
