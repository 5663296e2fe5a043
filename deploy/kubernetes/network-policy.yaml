# Pods in the namespace `agents` reach the gateway and the cluster's DNS, and nothing else, so none
# can call a provider directly. Add a rule for each back end that their tools call.
# These take effect only under a network plugin that enforces NetworkPolicy.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-the-gateway, namespace: agents}
spec:
  podSelector: {}
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: llm-gateway}
          podSelector:
            matchLabels: {app.kubernetes.io/name: llm-egress-gateway}
      ports: [{protocol: TCP, port: 8787}]
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
          podSelector:
            matchLabels: {k8s-app: kube-dns}
      ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: agents-and-monitoring, namespace: llm-gateway}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: llm-egress-gateway}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: In, values: [agents, monitoring]}
      ports: [{protocol: TCP, port: 8787}]
