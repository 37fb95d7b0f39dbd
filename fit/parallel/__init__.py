"""Run independent tasks on this machine's cores, or on a cluster."""
