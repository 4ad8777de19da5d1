"""A plain script with the live view, and no server: python docs/examples/live_script.py"""

import time

from progress_adapters import Emitter, run_live


def count_words(emit: Emitter, lines: list[str]) -> int:
    words = 0
    with emit.stage("count", "Counting words") as stage:
        for number, line in enumerate(lines, 1):
            time.sleep(0.02)  # stands in for real work
            words += len(line.split())
            stage.update(f"{words} so far", completed=number, total=len(lines))
    return words


view = run_live(count_words, ["one two three"] * 50)
print(f"The script goes on with {view.result}.")
