"""Finding a model by its id."""

import difflib
from collections.abc import Iterable, Iterator, Mapping

from guarita.catalog.listings import ListedModel, Retirement
from guarita.catalog.models import Model, Provider
from guarita.wire.errors import invalid

LONGEST_ID = 200


class Catalog:
    """The models that can be named. Each gets its rules when it is first asked for, which keeps start-up quick."""

    def __init__(
        self,
        providers: Mapping[str, Provider],
        models: Iterable[ListedModel],
        date: str | None = None,
        retired: Mapping[str, Retirement] | None = None,
    ) -> None:
        self.providers = providers
        self.date = date  # Of the bundled snapshot, as YYYY-MM-DD.
        self._listed = {model.id: model for model in models}
        self._names = {alias: model for model in self._listed.values() for alias in model.aliases} | self._listed
        self._retired = retired or {}
        self._built: dict[str, Model] = {}
        self._pairs: dict[str, set[str]] | None = None

    def __iter__(self) -> Iterator[Model]:
        return map(self.require, self._listed)

    def __len__(self) -> int:
        return len(self._listed)

    def get(self, id: str) -> Model | None:
        """By id or alias. The result's `id` is the one to store and compare."""
        listed = self._names.get(id)
        if listed is None:
            return None
        model = self._built.get(listed.id)
        if model is None:
            endpoints = tuple(each.endpoint(listed.id, self.providers[each.provider]) for each in listed.endpoints)
            model = self._built.setdefault(listed.id, Model(listed.id, listed.name, endpoints))
        return model

    def require(self, id: str) -> Model:
        model = self.get(id)
        if model is not None:
            return model
        if retired := self._retired.get(id):
            problem = f"The model {id!r} was retired by its provider on {retired.date}."
            close = [retired.successor] if retired.successor else []
        else:
            problem = f"Unknown model {id[:LONGEST_ID]!r}{'...' if len(id) > LONGEST_ID else ''}."
            close = self._close_to(id[:LONGEST_ID])
        hint = f" Did you mean {' or '.join(map(repr, close))}?" if close else ""
        advice = "`guarita models` and GET /v1/models list the models; any other can be declared in guarita.toml."
        raise invalid(f"{problem}{hint} {advice}", "model")

    def _close_to(self, id: str) -> list[str]:
        """By shared letter pairs, which takes the same short time for any id. The author is often wrong or left out."""
        if self._pairs is None:
            self._pairs = {id: _letter_pairs(id) for id in self._listed}
        asked = _letter_pairs(id)
        scores = {id: len(asked & pairs) / len(asked | pairs) for id, pairs in self._pairs.items()}
        best = sorted(scores, key=scores.__getitem__, reverse=True)[:3]
        close = [id for id in best if scores[id] >= max(0.3, scores[best[0]] * 0.8)]
        # One slip in a short name leaves it few of its pairs.
        return close or difflib.get_close_matches(id, list(self._listed), n=1, cutoff=0.85)


def _letter_pairs(id: str) -> set[str]:
    name = f" {id.strip().rpartition('/')[2].lower().replace('.', '-').replace('_', '-')} "
    return {name[index : index + 2] for index in range(len(name) - 1)}
