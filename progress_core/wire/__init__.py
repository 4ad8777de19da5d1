"""From bytes or pushed objects to events: framing, recognising the protocol, and validation."""
