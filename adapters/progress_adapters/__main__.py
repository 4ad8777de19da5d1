from progress_adapters.cli import main

main(prog_name="agent-progress")
