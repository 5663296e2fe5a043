apiVersion: 1
providers:
  - name: gateway
    options: {path: /etc/grafana/dashboards}
