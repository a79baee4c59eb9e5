import json, os, time, uuid
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def send_events(events):
    """Returns once the events are durable. Every try has the same key, so they are counted once."""
    request = Request(
        os.environ.get("STOCKTAKE_URL", "http://127.0.0.1:8080") + "/v1/events",
        data=json.dumps(events).encode(),
        headers={
            "Authorization": "Bearer " + os.environ.get("STOCKTAKE_EVENTS_TOKEN", ""),
            "Content-Type": "application/json",
            "Idempotency-Key": str(uuid.uuid4()),
        },
    )
    for tries_left in range(4, -1, -1):
        try:
            with urlopen(request, timeout=30):
                return
        except OSError as error:
            if isinstance(error, HTTPError) and error.code < 429:
                raise ValueError(json.load(error)["error"]) from None
            if not tries_left:
                raise
            time.sleep(1)


send_events([{"user": "zoë", "action": "export", "count": 2}])
