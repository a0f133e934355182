"""Supervisors do one job in a sandbox and know no database: `agent.supervise` and `check.run_check`."""
