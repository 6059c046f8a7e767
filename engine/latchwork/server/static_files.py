"""The builder's static files."""

from pathlib import Path

from starlette.responses import FileResponse, HTMLResponse, Response

STATIC = Path(__file__).with_name("static")
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; "
    "font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)
# Some systems' own tables call a script plain text, which a browser then refuses to run.
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
NOT_BUILT = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>Latchwork</title>
<h1>The builder is not installed</h1>
<p>Latchwork was installed from source on a machine without npm, which compiles the builder.</p>
<p><strong>Install Node.js 20.19 or later, then install Latchwork again.</strong></p>
<p>The API, schedules and executions work without it.</p>
</html>
"""


class StaticFiles:
    def __init__(self, folder: Path = STATIC) -> None:
        # A request only picks from this list, and is never made into a path.
        self._files = {
            "/" + file.relative_to(folder).as_posix(): file
            for file in folder.rglob("*")
            if file.is_file()
        }

    def find(self, path: str) -> Response | None:
        file = self._files.get("/index.html" if path == "/" else path)
        if file is None or not file.is_file():
            return HTMLResponse(NOT_BUILT) if path == "/" else None
        # The name of an asset holds a hash of its content.
        caching = "max-age=31536000, immutable" if path.startswith("/assets/") else "no-cache"
        headers = {"content-security-policy": POLICY, "cache-control": caching}
        return FileResponse(file, headers=headers, media_type=MEDIA_TYPES.get(file.suffix))
