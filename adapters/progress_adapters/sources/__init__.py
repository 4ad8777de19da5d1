"""Where streams come from. A source delivers bytes and says how it ended; the verdict is the core's."""
