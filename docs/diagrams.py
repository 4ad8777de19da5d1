"""Draw the lifecycles in rules.md from their machines: python docs/diagrams.py"""

import re
from collections import defaultdict
from pathlib import Path

from transitions import Machine

from progress_core.lifecycle import RUN, STAGE

PAGE = Path(__file__).with_name("rules.md")
MACHINES = {"run": RUN, "stage": STAGE}


def diagram(machine: Machine) -> str:
    triggers = defaultdict(list)
    for trigger in machine.events:
        for move in machine.get_transitions(trigger):
            if move.source != move.dest:
                triggers[move.source, move.dest].append(trigger)
    lines = ["stateDiagram-v2", "direction LR", f"[*] --> {machine.initial}"]
    for (source, destination), names in triggers.items():
        label = "" if names == [destination] else f": {'<br>'.join(names)}"
        lines.append(f"{source} --> {destination}{label}")
    return "\n    ".join(lines) + "\n"


def redrawn(page: str) -> str:
    block = r"(<!-- diagram: (\w+) -->\n```mermaid\n)[^`]*"
    return re.sub(block, lambda found: found[1] + diagram(MACHINES[found[2]]), page)


if __name__ == "__main__":
    PAGE.write_text(redrawn(PAGE.read_text("utf-8")), "utf-8")
