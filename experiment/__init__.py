"""What is shown and recorded: the trial table, the design and the lab task."""
