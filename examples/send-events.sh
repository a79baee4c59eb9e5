#!/bin/sh
# With the key, curl can retry safely: the same events under the same key are counted once.
curl --silent --show-error --fail --retry 5 "${STOCKTAKE_URL:-http://127.0.0.1:8080}/v1/events" \
  -H "Authorization: Bearer $STOCKTAKE_EVENTS_TOKEN" \
  -H 'Content-Type: application/json' \
  -H "Idempotency-Key: backup-$(date +%s)-$$" \
  -d '[{"user": "cron", "action": "backup", "count": 3}]'
