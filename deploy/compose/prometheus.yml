global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [../prometheus/recording.yml, ../prometheus/alerts.yml]
scrape_configs:
  - job_name: levee
    static_configs: [{targets: ["levee:7401"]}]
