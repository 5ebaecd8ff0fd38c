"""Classical magnets: unit vectors on fixed sites."""
