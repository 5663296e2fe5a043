groups:
  - name: llm-egress-gateway
    rules:
      - alert: GatewayDown
        expr: up{job="gateway"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: GatewayFailsClosed
        expr: >-
          sum by (code) (rate(gateway_refusals_total{code=~"vault_unavailable|audit_unavailable"}[2m]))
          > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "Requests are refused with {{ $labels.code }}. /readyz gives the reason."

      - alert: GatewayVaultLostWrites
        expr: sum(increase(gateway_vault_recovered_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: The store lost writes. Sessions that no worker had in memory need a backup.

      - alert: GatewayPolicyNotLoaded
        expr: gateway_policy_current == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused a changed policy, and runs the previous one."

      - alert: GatewayOverloaded
        expr: sum(rate(gateway_refusals_total{code="overloaded"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Requests are turned away. Add workers or replicas.

      - alert: GatewayInternalErrors
        expr: sum(increase(gateway_refusals_total{code=~"internal_error|last_check_failed"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The gateway failed on a request. Its log gives the place.

      - alert: GatewayWorkersDie
        expr: increase(gateway_workers_replaced_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A worker of {{ $labels.instance }} died. Check its memory limit."

      - alert: GatewayUpstreamFails
        expr: >-
          sum(rate(gateway_refusals_total{code=~"upstream_.*"}[5m]))
          / sum(rate(gateway_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of requests fail at the provider.

      - alert: GatewayRefusesToolCalls
        expr: >-
          sum by (tool) (rate(gateway_tool_calls_total{decision="refused"}[15m]))
          / sum by (tool) (rate(gateway_tool_calls_total[15m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Calls of {{ $labels.tool }} are refused: a missing binding, or a prompt injection."

      - alert: GatewaySlow
        expr: >-
          histogram_quantile(0.99, sum by (le) (rate(gateway_overhead_seconds_bucket[5m]))) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One request in a hundred spends over half a second in the gateway.
