import os

from hypothesis import HealthCheck, settings

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")

# A developer's own keys and proxy must never carry a test beyond loopback.
for name in list(os.environ):
    if name.upper().endswith(("_API_KEY", "_PROXY")) and not name.startswith("GUARITA_LIVE"):
        del os.environ[name]
