"""A self-hosted software factory. docs/architecture.md is the map."""
