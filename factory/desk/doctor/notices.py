"""The notification URLs. With a slip in one, a night of trouble would pass for a quiet one."""

from collections.abc import Iterator, Sequence

from factory.desk.doctor.diagnosis import Diagnosis, Patient, diagnose
from factory.domain.errors import FactoryError
from factory.domain.text import counted


def examine(patient: Patient) -> Iterator[Diagnosis]:
    if patient.config.notify:
        yield diagnose("notify", _urls, patient.config.notify)


def _urls(urls: Sequence[str]) -> str:
    """They hold credentials, so they are named by number."""
    import apprise

    if odd := [str(number) for number, url in enumerate(urls, 1) if not apprise.Apprise().add(url)]:
        raise FactoryError(f"Apprise cannot use URL number {', '.join(odd)}. Correct it with `factory config edit`.")
    return f"Apprise accepts {counted(len(urls), 'URL')}; nothing was sent"
