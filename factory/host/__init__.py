"""This machine: the factory's home, the sandbox, processes and resources."""
