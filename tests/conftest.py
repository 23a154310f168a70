import atexit
import os
import shutil
import tempfile

from hypothesis import HealthCheck, settings

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")

# An eval keeps its progress there.
os.environ["XDG_STATE_HOME"] = tempfile.mkdtemp(prefix="guarita-tests-")
atexit.register(shutil.rmtree, os.environ["XDG_STATE_HOME"], ignore_errors=True)

# A developer's own keys and proxy must never carry a test beyond loopback.
for name in list(os.environ):
    if name.upper().endswith(("_API_KEY", "_PROXY")) and not name.startswith("GUARITA_LIVE"):
        del os.environ[name]
