"""Find what is wrong with a producer's stream. The core's framing and rules do the judging."""
