"""The Models pages."""

import time
from typing import get_args

from starlette.responses import Response

from guarita.accounts.reports import Filter, totals
from guarita.accounts.rollups import DAY
from guarita.api.model_routes import measured
from guarita.api.model_views import describe_model
from guarita.catalog import listings
from guarita.console import origin
from guarita.console.figures import valid_share
from guarita.console.snippets import snippets
from guarita.console.visit import Visit, not_found
from guarita.wire.errors import GatewayError

_MAIN_PARAMETERS = ("tools", "tool_choice", "parallel_tool_calls", "reasoning", "structured_outputs")


def listing(visit: Visit) -> Response:
    catalog, words = visit.catalog, visit.query("q").lower().split()
    wanted = set(visit.request.query_params.getlist("supports"))
    views = [
        describe_model(model, catalog)
        for model in catalog
        if all(word in f"{model.id} {model.name}".lower() for word in words)
    ]
    views = [
        view
        for view in views
        if wanted.issubset(view["supported_parameters"]) and (view["usable"] or not visit.query("ready"))
    ]
    return visit.page(
        "models",
        models=sorted(views, key=lambda view: (not view["usable"], view["id"])),
        wanted=wanted,
        main_parameters=_MAIN_PARAMETERS,
        other_parameters=[name for name in get_args(listings.Parameter) if name not in _MAIN_PARAMETERS],
        any_ready=any(provider.usable for provider in catalog.providers.values()),
    )


def one(visit: Visit) -> Response:
    try:
        model = visit.catalog.get(visit.subject + "/") or visit.catalog.require(visit.subject)
    except GatewayError as error:
        raise not_found(error.message) from None
    view = describe_model(model, visit.catalog)
    with visit.snapshot() as conn:
        week = totals(conn, ["provider"], Filter(model=model.id), since=time.time() - 6 * DAY)
    return visit.page(
        "model",
        model=view,
        endpoints=[(each.provider, measured(visit.router, each)) for each in model.endpoints],
        week={sums.provider: sums for sums in week},
        valid_share=valid_share,
        snippets=snippets(origin.api_url(visit.request), model.id, tools=view["capabilities"]["tools"]),
    )
