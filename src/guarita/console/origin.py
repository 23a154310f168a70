"""Where a request came from, with or without a proxy in front."""

from ipaddress import IPv6Address, ip_address, ip_network

from starlette.requests import Request


def is_secure(request: Request) -> bool:
    """A browser names the page's own scheme in `Origin`, which covers proxies that say nothing."""
    headers = request.headers
    return (
        request.scope["scheme"] == "https"
        or headers.get("x-forwarded-proto", "").startswith("https")
        or "proto=https" in headers.get("forwarded", "")
        or headers.get("origin", "").startswith("https://")
    )


def host(request: Request) -> str:
    headers = request.headers
    return headers.get("x-forwarded-host", "").partition(",")[0].strip() or headers.get("host", "127.0.0.1:8414")


def api_url(request: Request) -> str:
    return f"{'https' if is_secure(request) else 'http'}://{host(request)}/v1"


def is_cross_site(request: Request) -> bool:
    """Browsers send `Sec-Fetch-Site` to TLS and loopback addresses, and `Origin` with every post."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != host(request)


def address(request: Request) -> str:
    """A peer on a private network may be a proxy, whose own word on its client is the last in `X-Forwarded-For`."""
    peer = request.client.host if request.client else ""
    try:
        found = ip_address(peer)
        if found.is_private and (forwarded := ",".join(request.headers.getlist("x-forwarded-for"))):
            found = ip_address(forwarded.rpartition(",")[2].strip())
    except ValueError:
        return peer
    if isinstance(found, IPv6Address):  # One subscriber has a whole /64.
        return str(found.ipv4_mapped or ip_network((int(found), 64), strict=False))
    return str(found)
