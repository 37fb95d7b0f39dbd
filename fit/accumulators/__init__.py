"""Decision models: their densities, simulators and fast likelihoods."""
