# Stocktake and all that it needs, on one machine. docs/operations.md says how to write the .env that this reads.
name: stocktake

x-stocktake: &stocktake
  build: .
  init: true
  restart: unless-stopped
  # Longer than STOCKTAKE_DRAIN_SECONDS.
  stop_grace_period: 30s
  depends_on:
    temporal: { condition: service_healthy }
    postgres: { condition: service_healthy }
    memcached: { condition: service_started }
    buckets: { condition: service_completed_successfully }

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: stocktake
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?set it in .env}

x-settings: &settings
  <<: *s3-keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_REGION: us-east-1
  TEMPORAL_ADDRESS: temporal:7233
  STOCKTAKE_DATABASE_URL: postgres://stocktake:${POSTGRES_PASSWORD:?set it in .env}@postgres/stocktake
  STOCKTAKE_MEMCACHED: memcached:11211
  STOCKTAKE_STAGING: s3://staging
  STOCKTAKE_SOURCE: ${STOCKTAKE_SOURCE:-s3://}
  STOCKTAKE_WEBHOOK_URL: ${STOCKTAKE_WEBHOOK_URL:-}

x-worker: &worker
  <<: *stocktake
  environment:
    <<: *settings
    STOCKTAKE_WORKER_HOST: 0.0.0.0
    STOCKTAKE_WORKER_PORT: 9464
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:9464/healthz').then((r) => process.exit(r.ok ? 0 : 1))"]
    start_period: 30s

services:
  worker:
    <<: *worker
    command: [worker, --role, "workflow,counters"]

  # docker compose up -d --scale copier=4
  copier:
    <<: *worker
    command: [worker, --role, "copy,transfer"]

  server:
    <<: *stocktake
    command: [serve, --host, 0.0.0.0]
    environment:
      <<: *settings
      STOCKTAKE_TEMPORAL_UI: http://localhost:8233
      STOCKTAKE_READ_TOKEN: ${STOCKTAKE_READ_TOKEN:?set it in .env}
      STOCKTAKE_EVENTS_TOKEN: ${STOCKTAKE_EVENTS_TOKEN:?set it in .env}
      STOCKTAKE_ACCESS_KEY_ID: ${STOCKTAKE_ACCESS_KEY_ID:-}
      STOCKTAKE_SECRET_ACCESS_KEY: ${STOCKTAKE_SECRET_ACCESS_KEY:-}
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:8080/healthz').then((r) => process.exit(r.ok ? 0 : 1))"]
      start_period: 30s

  # One node with its web UI, on SQLite. Neither asks for a password, so only this machine can reach them.
  temporal:
    image: temporalio/temporal:1.7.2
    command: [server, start-dev, --ip, 0.0.0.0, --db-filename, /home/temporal/temporal.db]
    restart: unless-stopped
    ports: ["127.0.0.1:7233:7233", "127.0.0.1:8233:8233"]
    volumes: ["temporal:/home/temporal"]
    healthcheck:
      test: [CMD, temporal, operator, namespace, describe, --namespace, default]
      interval: 5s
      start_period: 30s

  postgres:
    image: postgres:17.6-bookworm
    environment:
      POSTGRES_USER: stocktake
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    restart: unless-stopped
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, stocktake]
      interval: 5s
      start_period: 30s

  memcached:
    image: memcached:1.6.39-alpine
    command: [memcached, --memory-limit=256]
    restart: unless-stopped

  s3:
    image: chrislusf/seaweedfs:4.18
    command: [server, -s3, -ip=s3, -ip.bind=0.0.0.0, -s3.port.iceberg=0, -master.telemetry=false]
    environment: *s3-keys
    restart: unless-stopped
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/status"]
      interval: 5s
      start_period: 60s

  buckets:
    image: chrislusf/seaweedfs:4.18
    entrypoint: [sh, -c]
    command: ["printf 's3.bucket.create -name %s\\n' staging reports | weed shell -master=s3:9333"]
    depends_on:
      s3: { condition: service_healthy }

volumes:
  temporal:
  postgres:
  s3:
