"""Handing a factory to systemd, and taking it back."""
