"""Talk to an agent in the Agent Client Protocol. What is said is translated by the core's `acp` dialect."""
