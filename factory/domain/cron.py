"""When a recurring request is next due."""

from datetime import datetime

from cronsim import CronSim, CronSimError

from factory.domain.errors import BadInput


def next_after(cron: str, now: float) -> float:
    """In the machine's own time zone."""
    try:
        if len(cron.split()) != 5:
            raise CronSimError("it needs five fields")
        times = (time.timestamp() for time in CronSim(cron, datetime.fromtimestamp(now)))
        return next(time for time in times if time > now)
    except (CronSimError, StopIteration) as error:
        raise BadInput(f"{cron[:80]!r} is not a cron expression that comes due ({error}); try '0 3 * * 1'") from None
