"""The producer's side: send a run's events at the real boundaries of its work."""
