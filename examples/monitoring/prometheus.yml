# The rules and the dashboard know Stocktake's processes by these two job names.
rule_files:
  - alerts.yml

scrape_configs:
  # stocktake worker --port 9464
  - job_name: stocktake-worker
    static_configs:
      - targets: ["127.0.0.1:9464"]

  # stocktake serve. Leave this job out if you run no server.
  - job_name: stocktake-server
    authorization:
      # A file beside this one that holds STOCKTAKE_READ_TOKEN.
      credentials_file: read-token
    static_configs:
      - targets: ["127.0.0.1:8080"]
