"""Finding a model by its id."""

from collections.abc import Iterable, Iterator, Mapping

from guarita.catalog.listings import ListedModel
from guarita.catalog.models import Model, Provider
from guarita.wire.errors import invalid

LONGEST_ID = 200


class Catalog:
    """The models that can be named. Each gets its rules when it is first asked for, which keeps start-up quick."""

    def __init__(self, providers: Mapping[str, Provider], models: Iterable[ListedModel], date: str | None = None):
        self.providers = providers
        self.date = date  # Of the bundled snapshot, as YYYY-MM-DD.
        self._listed = {model.id: model for model in models}
        self._names = {alias: model for model in self._listed.values() for alias in model.aliases} | self._listed
        self._built: dict[str, Model] = {}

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
        if model is None:
            shown = id[:LONGEST_ID] + ("..." if len(id) > LONGEST_ID else "")
            raise invalid(f"Unknown model {shown!r}.", "model")
        return model
