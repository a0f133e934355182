"""Doing one job in a sandbox. Nothing here knows the database, so the same code runs on a worker."""

from factory.runs.jobs import AgentJob, Job, Listener, Report, Site


def do(job: Job, site: Site, listener: Listener) -> Report:
    """Never raises. A check pays for neither pydantic nor the guard."""
    if isinstance(job, AgentJob):
        from factory.runs.supervisor.agent import supervise

        return supervise(job, site, listener)
    from factory.runs.supervisor.check import run_check

    return run_check(job, site)
