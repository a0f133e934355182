"""Sending the log's notices to the owner's endpoints. Each has its own place in the log, so none waits for another."""

import hashlib
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from factory.domain.config import Config
from factory.domain.facts import Backlog, Delivered, Noticed
from factory.domain.work import About
from factory.runs.repository import credentials
from factory.runs.supervisor.output import excerpt
from factory.store import Store

RETRY_AFTER = (60, 300, 1800, 7200)
"""Seconds between tries. After the last, the endpoint's backlog is dropped."""
MAX_BODY = 1500
SUBJECT = "notify"
_MENTION = re.compile(r"<(?=[!@#])|@(?=everyone|here|channel)")


class Message(NamedTuple):
    seq: int
    subject: str
    body: str


def deliver(store: Store, config: Config) -> None:
    """If this is killed, a message may be sent twice. None is lost."""
    last, now = store.delivered(), store.clock()
    earlier = {backlog.endpoint: backlog for backlog in last.backlogs}
    urls = {hashlib.sha256(url.encode()).hexdigest()[:16]: url for url in config.notify}
    places = [earlier.get(endpoint, Backlog(endpoint, last.upto, 0, now)) for endpoint in urls]
    messages = _messages(store, config, min((place.after for place in places), default=last.upto))
    with ThreadPoolExecutor() as pool:
        left = [each for each in pool.map(partial(_serve, messages, now), urls.values(), places) if each]
    with store.transaction():
        upto = max([last.upto, *(message.seq for message in messages)])
        store.append(About(), Delivered(upto, tuple(each for each in left if each.tries <= len(RETRY_AFTER))))
        for dropped in (each for each in left if each.tries > len(RETRY_AFTER)):
            if any(message.seq > dropped.after and message.subject != SUBJECT for message in messages):
                number = config.notify.index(urls[dropped.endpoint]) + 1
                text = f"URL number {number} of `notify` failed {dropped.tries} times, and has missed some notices"
                store.append(About(), Noticed(SUBJECT, text, "correct it in config.toml; `factory inbox`"))


def send(url: str, subject: str, body: str) -> bool:
    import apprise

    return bool(apprise.Apprise(url).notify(body, f"Factory: {subject}", body_format=apprise.NotifyFormat.TEXT))


def known_secrets(config: Config) -> list[str]:
    return [*credentials(config), *config.notify]


def _messages(store: Store, config: Config, after: int) -> list[Message]:
    known, messages = known_secrets(config), []
    for row in store.rows("kind = 'noticed' and seq > ?", after):
        if isinstance(notice := row.event.fact, Noticed):
            body = "\n".join(excerpt(part, known, MAX_BODY) for part in (notice.text, notice.command) if part)
            # Chat services act on these even in plain text. A zero-width space keeps an agent from paging a team.
            messages.append(Message(row.seq, notice.subject, _MENTION.sub("\\g<0>\u200b", body)))
    return messages


def _serve(messages: list[Message], now: float, url: str, place: Backlog) -> Backlog | None:
    """Send in order, up to the first failure. Returns what is left."""
    if place.due > now:
        return place
    after = place.after
    for message in (message for message in messages if message.seq > place.after):
        if not send(url, message.subject, message.body):
            tries = place.tries if after == place.after else 0
            return Backlog(place.endpoint, after, tries + 1, now + RETRY_AFTER[min(tries, len(RETRY_AFTER) - 1)])
        after = message.seq
    return None
