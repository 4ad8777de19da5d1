"""Reading sources into runs: the loop behind `watch`, the command and every renderer."""
