"""GitHub, as a client sees it. Nothing here reads or writes the log: factory/runs/hosted does that."""
