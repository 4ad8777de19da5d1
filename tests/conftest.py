import os

from hypothesis import HealthCheck, settings

os.environ.pop("GITHUB_ACTIONS", None)  # it changes what `plain` prints

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")
