"""A worker that writes its run to Redis.

python docs/examples/redis_worker.py redis://localhost/0 job-7
"""

import sys

from progress_adapters import Emitter

url, job_id = sys.argv[1:]

with Emitter(url, run_id=job_id) as emit:
    with emit.stage("query", "Querying products"):
        emit.text("Found one.")
    emit.result(["lamp"])
