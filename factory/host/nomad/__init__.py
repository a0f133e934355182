"""A client for Nomad, which starts jobs on other machines."""
