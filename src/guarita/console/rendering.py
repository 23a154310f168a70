"""Templates, and the files that they link to."""

import hashlib
import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import Response

from guarita.console import formats

_HERE = Path(__file__).parent
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {path.name: path.read_bytes() for path in (_HERE / "static").iterdir() if path.suffix in _TYPES}
# In each file's address, so that a browser keeps them for good and an upgrade still replaces them.
_EDITION = hashlib.sha256(b"".join(_FILES[name] for name in sorted(_FILES))).hexdigest()[:10]
# These make a browser draw 321 as 123.
_REORDERING = re.compile(r"[\u202a-\u202e\u2066-\u2069]")

_templates = Environment(
    loader=FileSystemLoader(_HERE / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= formats.FILTERS
_templates.globals["static"] = f"/console/static/{_EDITION}"


def render(name: str, /, **values: Any) -> bytes:
    page = _templates.get_template(f"{name}.html").render(values)
    return _REORDERING.sub(lambda found: ascii(found[0])[1:-1], page).encode(errors="replace")


async def static_file(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in _FILES:
        return Response(status_code=404)
    # During an upgrade, an old server may be asked for a new page's files.
    kept = "max-age=31536000, immutable" if request.path_params["edition"] == _EDITION else "no-store"
    return Response(_FILES[name], headers={"cache-control": kept}, media_type=_TYPES[Path(name).suffix])
