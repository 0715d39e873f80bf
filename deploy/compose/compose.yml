# docker compose -f deploy/compose/compose.yml up --build
# One server on the CPU, with Prometheus and Grafana. Nothing has TLS or a password, so all ports are on loopback.
name: levee

services:
  levee:
    image: levee:0.1.0-cpu
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
      args: {FLAVOUR: cpu}
    command:
      - --listen=0.0.0.0:7400
      - --listen=unix:/run/levee/socket
      - --metrics-listen=0.0.0.0:7401
      - --allow-plaintext
      - --capture-dir=/var/lib/levee/captures
    ports: ["127.0.0.1:7400:7400"]
    volumes: ["captures:/var/lib/levee"]
    healthcheck:
      test: [CMD, levee, status]
      start_period: 60s
    cap_drop: [ALL]
    stop_grace_period: 20s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v2.42.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/levee/compose/prometheus.yml:ro
      - ../prometheus:/etc/levee/prometheus:ro
      - prometheus:/prometheus
    command: [--config.file=/etc/levee/compose/prometheus.yml, --storage.tsdb.path=/prometheus]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:11.6.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/levee/grafana/levee.json
    volumes:
      - ./grafana-datasource.yml:/etc/grafana/provisioning/datasources/levee.yml:ro
      - ./grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/levee.yml:ro
      - ../grafana:/etc/levee/grafana:ro
    restart: unless-stopped

volumes:
  captures:
  prometheus:
