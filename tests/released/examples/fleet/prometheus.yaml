scrape_configs:
  - job_name: hemiflow
    authorization: {credentials: TOKEN}
    static_configs: [{targets: ["127.0.0.1:8765"]}]
