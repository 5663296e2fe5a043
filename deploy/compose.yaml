# Set GATEWAY_KEY (from `gateway keygen`, and keep it) and GRAFANA_PASSWORD, then:
#   docker compose -f deploy/compose.yaml up --build
# The gateway is on 127.0.0.1:8787, and Grafana on 127.0.0.1:3000 as `admin`.
name: llm-egress-gateway

services:
  gateway:
    build: {context: .., dockerfile: deploy/Dockerfile}
    environment:
      GATEWAY_KEY: ${GATEWAY_KEY:?set it to a key from gateway keygen}
      GATEWAY_POLICY: /etc/gateway/${POLICY_FILE:-refund.yaml}
      GATEWAY_UPSTREAM:
      GATEWAY_VAULT: redis://valkey:6379
      GATEWAY_WORKERS: ${GATEWAY_WORKERS:-2}
    ports: ["127.0.0.1:8787:8787"]
    volumes:
      # A folder and not one file, so that a policy which an editor replaces is seen to change.
      - ../policies:/etc/gateway:ro
      - audit:/data
    networks: [default, vault]
    depends_on:
      valkey: {condition: service_healthy}
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 40s
    restart: unless-stopped

  valkey:
    image: valkey/valkey:8-alpine
    command: [valkey-server, --maxmemory-policy, noeviction, --appendonly, "yes", --appendfsync, always]
    volumes: ["vault:/data"]
    networks: [vault]
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 5s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes: ["./prometheus:/etc/prometheus:ro", "metrics:/prometheus"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to a password for Grafana}
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/gateway.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/gateway.json:ro
    restart: unless-stopped

networks:
  vault: {internal: true}

volumes:
  audit:
  metrics:
  vault:
