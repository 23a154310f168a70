"""The order in which a request tries its endpoints."""

import math
from collections import OrderedDict, defaultdict

from guarita.catalog import Catalog
from guarita.catalog.models import Endpoint
from guarita.router.eligibility import exclusion, nothing_left, slugs
from guarita.router.health import Health
from guarita.router.ids import endpoint_digits, issuer_digits
from guarita.router.job import Job
from guarita.router.tab import Tab
from guarita.wire.errors import invalid
from guarita.wire.request import ProviderPreferences, Sort, SortBy

_SUFFIXES: dict[str, SortBy] = {"floor": "price", "nitro": "throughput"}
_NO_WISHES = ProviderPreferences()
_REMEMBERED_CONVERSATIONS = 50_000


class Selector:
    def __init__(self, catalog: Catalog, rest: float) -> None:
        self._catalog = catalog
        self._homes: OrderedDict[int, str] = OrderedDict()
        self.health: defaultdict[str, Health] = defaultdict(lambda: Health(rest))

    def select(self, job: Job, tab: Tab) -> list[Endpoint]:
        """Never empty: raises a 400 for an unknown model, and a 404 that says what removed each endpoint."""
        request = job.request
        names = [request.model] if request.model else []
        if request.models:
            names += request.models
        if not names:
            raise invalid("`model` is required. `GET /models` lists the choices.", "model")

        wishes = request.provider or _NO_WISHES
        sort = wishes.sort.by if isinstance(wishes.sort, Sort) else wishes.sort
        chosen: list[Endpoint] = []
        excluded = []
        for name in names:
            stem, _, suffix = name.rpartition(":")
            model = self._catalog.require(stem if suffix in _SUFFIXES else name)
            tab.admit(model.id)
            endpoints = []
            for endpoint in model.endpoints:
                if found := exclusion(endpoint, job):
                    excluded.append((endpoint, found))
                elif endpoint not in chosen:
                    endpoints.append(endpoint)
            if len(endpoints) > 1:
                self._rank(endpoints, job, tab, wishes, _SUFFIXES.get(suffix, sort))
            chosen += endpoints[:1] if wishes.allow_fallbacks is False and not wishes.order else endpoints
        if not chosen:
            raise nothing_left(excluded)
        if len(chosen) > 1:
            if isinstance(wishes.sort, Sort) and wishes.sort.partition == "none":
                self._rank(chosen, job, tab, wishes, sort)
            chosen.sort(key=lambda endpoint: self.health[endpoint.tag].resting)
        return chosen

    def remember(self, job: Job, tab: Tab, endpoint: Endpoint) -> None:
        """Notes which endpoint now holds the conversation's prompt cache."""
        conversation = _conversation(job, tab)
        self._homes[conversation] = endpoint_digits(endpoint)
        self._homes.move_to_end(conversation)
        if len(self._homes) > _REMEMBERED_CONVERSATIONS:
            self._homes.popitem(last=False)

    def _rank(
        self, endpoints: list[Endpoint], job: Job, tab: Tab, wishes: ProviderPreferences, sort: SortBy | None
    ) -> None:
        """Sorts are stable, so each one below outranks those before it, and the catalog's order breaks ties."""
        endpoints.sort(key=_price)
        if sort == "latency":  # One that has no figure yet goes first, and so gets one.
            endpoints.sort(key=lambda endpoint: self.health[endpoint.tag].latency_ms or 0)
        elif sort == "throughput":
            endpoints.sort(key=lambda endpoint: -(self.health[endpoint.tag].tokens_per_second or math.inf))
        elif sort is None:
            if home := self._home(job, tab):
                endpoints.sort(key=lambda endpoint: (endpoint_digits(endpoint) != home, self._doubt(endpoint, job)))
            else:
                endpoints.sort(key=lambda endpoint: self._doubt(endpoint, job, trials=True))
        if wishes.order:
            places = {slug: place for place, slug in reversed(list(enumerate(slugs(wishes.order))))}
            endpoints.sort(key=lambda endpoint: places.get(endpoint.provider.slug, math.inf))
        endpoints.sort(key=lambda endpoint: self.health[endpoint.tag].resting)

    def _doubt(self, endpoint: Endpoint, job: Job, *, trials: bool = False) -> float:
        health = self.health[endpoint.tag]
        if not job.tools or not health.suspect or (trials and health.due_a_trial()):
            return 0
        return 1 - health.valid_share

    def _home(self, job: Job, tab: Tab) -> str | None:
        for message in reversed(job.messages):
            if message.tool_calls and (digits := issuer_digits(message.tool_calls[0].id)):
                return digits
        if job.request.session_id or any(message.role == "assistant" for message in job.messages):
            return self._homes.get(_conversation(job, tab))
        return None


def _price(endpoint: Endpoint) -> float:
    return endpoint.price.input + endpoint.price.output if endpoint.price else math.inf


def _conversation(job: Job, tab: Tab) -> int:
    opening = job.request.session_id or next((message.text for message in job.messages if message.role == "user"), "")
    return hash((tab.secret, job.request.model, opening))
