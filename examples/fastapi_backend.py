"""A support bot's backend, with chat, confirm and decline endpoints.

Without a provider key:  python examples/offline.py examples/fastapi_backend.py
With one:                set ANTHROPIC_API_KEY (or MODEL and its key), then  python examples/fastapi_backend.py

Then open http://127.0.0.1:8000/docs, or use the `curl` lines in README.md.
"""

import os
from contextlib import asynccontextmanager
from decimal import Decimal
from typing import Annotated

import uvicorn
from fastapi import Depends, FastAPI, Header, HTTPException, Request
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, Field

from guarita import Agent, Conflict, Forbidden, InvalidInput, NotFound, Principal, Run, Unavailable
from guarita.demo.shop import Shop
from guarita.demo.tools import TOOLS

SESSIONS = {"ana-token": Principal("ana"), "bruno-token": Principal("bruno")}  # Stands in for your login.
STATUSES = {InvalidInput: 400, Forbidden: 403, NotFound: 404, Conflict: 409, Unavailable: 503}
ID = r"^[!-~]{1,128}$"

shop = Shop()
agent = Agent(
    os.environ.get("MODEL", "anthropic/claude-sonnet-5.5"),
    tools=TOOLS,
    instructions="You are a shop's support assistant. Take facts about orders from the tools.",
    database="sqlite:///shop.db",
)


@asynccontextmanager
async def lifespan(app: FastAPI):
    async with agent:
        yield


async def refuse(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, STATUSES[type(error)])


app = FastAPI(lifespan=lifespan, exception_handlers=dict.fromkeys(STATUSES, refuse))


async def authenticate(bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> Principal:
    """Identity comes from the request. Nothing that the customer types or the model writes can change it."""
    if bearer.credentials not in SESSIONS:
        raise HTTPException(401, "Sign in first.")
    return SESSIONS[bearer.credentials]


Customer = Annotated[Principal, Depends(authenticate)]


class Chat(BaseModel):
    message: str = Field(pattern=r"\S", max_length=4000)
    conversation: str | None = Field(None, pattern=ID)


def view(run: Run) -> dict:
    """Draw buttons from `pending` and receipts from `done`. Neither depends on the model's words."""
    return {
        "conversation": run.conversation,
        "status": run.status,
        "text": run.text,
        "pending": [{"id": asked.id, "text": asked.text} for asked in run.pending],
        "done": [effect.data for effect in run.effects],
        "being_checked": [effect.id for effect in run.unsettled],
    }


@app.post("/chat")
async def chat(body: Chat, customer: Customer, idempotency_key: Annotated[str, Header(pattern=ID)]) -> dict:
    """The client makes an `Idempotency-Key` for each message, and sends the same one on a retry."""
    run = await agent.run(
        body.message, principal=customer, deps=shop, conversation=body.conversation, request_id=idempotency_key
    )
    return view(run)


@app.post("/confirmations/{confirmation_id}/confirm")
async def confirm(confirmation_id: str, customer: Customer) -> dict:
    """Safe to retry. To anyone else, this confirmation does not exist."""
    return view(await agent.confirm(confirmation_id, principal=customer, deps=shop))


@app.post("/confirmations/{confirmation_id}/decline")
async def decline(confirmation_id: str, customer: Customer) -> dict:
    return view(await agent.decline(confirmation_id, principal=customer, deps=shop))


@app.get("/refunds")
async def refunds(customer: Customer) -> list[tuple[str, Decimal]]:
    """What the shop has really paid this customer."""
    return [(each.order, each.amount) for each in shop.refunds if shop.orders[each.order].customer == customer.id]


if __name__ == "__main__":
    uvicorn.run(app, port=int(os.environ.get("PORT", "8000")))
