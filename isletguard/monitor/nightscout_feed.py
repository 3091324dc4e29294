"""Follows a Nightscout site, and turns its records into steps with the readers of an export."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from threading import Event

import msgspec
import numpy as np

from isletguard.core.errors import InputError, IsletGuardError
from isletguard.monitor.live import FeedUpdate, live_steps
from isletguard.monitor.nightscout_api import NightscoutDocument, NightscoutSite, SiteError, entry_time_s
from isletguard.monitor.sensor import SensorReadings
from isletguard.records import ReadOptions, read_person
from isletguard.records.formats.nightscout import sensor_mg_dl
from isletguard.records.import_report import ImportCounts
from isletguard.records.json_files import as_numbers
from isletguard.records.spool import Spool
from isletguard.records.times import DAY_S, HOUR_S
from isletguard.records.traces import STEP_S

FIRST_DAYS = 14
MAX_CATCH_UP_DAYS = 90
REVISION_S = DAY_S  # a step is judged anew if its records change within this time
UPLOAD_S = 60  # allowed for the treatments of a step's last moments to reach the site
_CONTEXT_S = 3 * DAY_S  # the longest that a treatment lasts, or that the readers look back
_FULL_READ_EVERY = 10  # polls, where the last hour's records have not changed
_MAX_BACKOFF_S = 300
_MAX_RETRY_AFTER_S = HOUR_S
_SLOWEST_SENSOR_S = 16 * 60


@dataclass(frozen=True)
class SiteRecords:
    """One reading of the site."""

    documents: dict[str, list[NightscoutDocument]]  # by collection
    newest_s: float  # of a sensor reading
    since_s: float


class NightscoutFeed:
    """Polls the site. A step stays open to late, edited and deleted records for `REVISION_S`."""

    zoned = True
    position = None

    def __init__(
        self,
        site: NightscoutSite,
        options: ReadOptions,
        interval_s: float,
        settled_s: float | None,
        say: Callable[[str], None],
    ) -> None:
        self._site, self._options, self._settled_s, self._say = site, options, settled_s, say
        self._interval_s = interval_s
        self._records: SiteRecords | None = None
        self._last_hour: object = None
        self._polls = 0
        self._said: set[str] = set()

    def clock_s(self, now_s: float) -> float:
        """Return the time, since a site's records are in UTC."""
        return now_s

    def messages(self, stopped: Event) -> Iterator[FeedUpdate]:
        """Poll until `stopped`, waiting longer after each failure.

        What looks like a wrong address, credential or option raises InputError until a poll has succeeded.
        After that it is an outage like any other.
        """
        interval_s = self._interval_s
        succeeded, problem, wait_s = False, None, interval_s
        while not stopped.is_set():
            try:
                update = self.poll(time.time())
            except IsletGuardError as error:
                if isinstance(error, InputError) and not succeeded:
                    raise
                if str(error) != problem:
                    self._say(f"Nightscout: {error}. Trying again.")
                problem = str(error)
                asked_s = min(error.retry_after_s, _MAX_RETRY_AFTER_S) if isinstance(error, SiteError) else 0
                stopped.wait(max(wait_s, asked_s))
                wait_s = max(min(2 * wait_s, _MAX_BACKOFF_S), interval_s)
                continue
            if problem:
                self._say("Nightscout: the site can be read again.")
            succeeded, problem, wait_s = True, None, interval_s
            if update:
                yield update
            stopped.wait(interval_s)

    def take(self, message: FeedUpdate, now_s: float) -> list[FeedUpdate]:
        """Return the update that a poll gave."""
        return [message]

    def finish(self, now_s: float) -> list[FeedUpdate]:
        """Return nothing, since nothing is held back."""
        return []

    def poll(self, now_s: float) -> FeedUpdate | None:
        """Return the steps that are not settled, if the site has any readings.

        The API does not tell what has changed. So the last hour is read each time, and everything when that
        differs or has not been read for a while.
        """
        since_s, until_s = now_s // HOUR_S * HOUR_S - HOUR_S, now_s + DAY_S
        last_hour = self._site.entries(since_s, until_s), self._site.treatments(since_s, until_s)
        if last_hour != self._last_hour or self._polls % _FULL_READ_EVERY == 0 or not self._records:
            self._records = self._read(now_s)
        self._last_hour, self._polls = last_hour, self._polls + 1
        return self._update(self._records, now_s) if self._records else None

    def _read(self, now_s: float) -> SiteRecords | None:
        newest_s = self._site.newest_reading_s(now_s)
        if newest_s is None:
            self._say_once("the site has no sensor readings yet")
            return None
        if self._settled_s is None:
            since_s = newest_s - FIRST_DAYS * DAY_S
        elif (since_s := self._settled_s - _CONTEXT_S) < newest_s - MAX_CATCH_UP_DAYS * DAY_S:
            self._say_once(f"only the last {MAX_CATCH_UP_DAYS} days are caught up with")
            since_s = newest_s - MAX_CATCH_UP_DAYS * DAY_S
        entries = self._site.entries(since_s, now_s + DAY_S)
        # A reading from the future waits for its time, unless it follows on from the one before it.
        for time_s in sorted(filter(None, (entry_time_s(each) for each in entries if "sgv" in each))):
            if newest_s < time_s <= max(now_s, newest_s + _SLOWEST_SENSOR_S):
                newest_s = time_s
        until_s = max(now_s, newest_s)
        documents = {
            "entries": [each for each in entries if (entry_time_s(each) or 0) <= until_s],
            "treatments": self._site.treatments(since_s, until_s + DAY_S)
            + self._site.switches_before(since_s),
            "profiles": self._site.profiles(since_s),
        }
        return SiteRecords(documents, newest_s, since_s)

    def _update(self, records: SiteRecords, now_s: float) -> FeedUpdate | None:
        """Return the steps whose five minutes of treatments are over, up to the last reading or bolus."""
        sgv = as_numbers([each.get("sgv") for each in records.documents["entries"]])
        if np.isnan(sensor_mg_dl(sgv, ImportCounts())).all():
            return None
        spool = Spool()
        files = [
            spool.add(f"{name}.json", [msgspec.json.encode(each)]) for name, each in records.documents.items()
        ]
        person = read_person(files, self._options)
        for reason in person.account.left_out:
            self._say_once(f"some records are left out: {reason}")
        for unread in person.account.not_read:
            self._say_once(f"not read: {unread}")
        signals = person.signals
        times_s = person.start.timestamp() + STEP_S * np.arange(signals.steps)
        news_s = times_s[SensorReadings(signals).present | (signals.bolus_u > 0) | (signals.meter_mg_dl > 0)]
        last_s = min(news_s.max(initial=0), max(now_s - UPLOAD_S, records.newest_s) - STEP_S)
        wanted = (times_s > max(self._settled_s or 0, records.since_s - STEP_S)) & (times_s <= last_s)
        if not wanted.any():
            return None
        times_s = times_s[wanted]
        if (final := times_s <= min(last_s, now_s) - REVISION_S).any():
            self._settled_s = times_s[final][-1]
        return FeedUpdate(live_steps(signals[wanted], times_s, times_s.tolist()), self._settled_s)

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._say(f"Nightscout: {message}")
