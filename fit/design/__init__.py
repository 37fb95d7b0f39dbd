"""From a user's trials, distances and options to the problems that are fitted."""
