# Push the image from deploy/Dockerfile and name it below. Before applying, in namespace llm-gateway:
#   kubectl create secret generic gateway --from-literal=master.key="$(gateway keygen)" \
#     --from-literal=vault-url=rediss://:PASSWORD@HOST:6379
#   kubectl create configmap gateway-policy --from-file=policy.yaml
# Agents use http://gateway.llm-gateway:8787/v1. A changed ConfigMap is taken up without a restart.
apiVersion: apps/v1
kind: Deployment
metadata: {name: gateway, namespace: llm-gateway}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: llm-egress-gateway}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: llm-egress-gateway}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8787"}
    spec:
      automountServiceAccountToken: false
      # Otherwise a Service called `gateway` sets GATEWAY_PORT to a URL.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: llm-egress-gateway}
      containers:
        - name: gateway
          image: llm-egress-gateway:0.1.0
          ports: [{name: http, containerPort: 8787}]
          env:
            - {name: GATEWAY_POLICY, value: /etc/gateway/policy/policy.yaml}
            - {name: GATEWAY_KEY_FILE, value: /etc/gateway/key/master.key}
            - {name: GATEWAY_AUDIT, value: stdout}
            - {name: GATEWAY_DATA_DIR, value: /tmp/data}
            - name: GATEWAY_VAULT
              valueFrom:
                secretKeyRef: {name: gateway, key: vault-url}
          volumeMounts:
            - {name: policy, mountPath: /etc/gateway/policy, readOnly: true}
            - {name: key, mountPath: /etc/gateway/key, readOnly: true}
            - {name: tmp, mountPath: /tmp}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Go on serving until the Service has stopped sending new connections.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: policy
          configMap: {name: gateway-policy}
        - name: key
          secret: {secretName: gateway, defaultMode: 0440}
        - name: tmp
          emptyDir: {sizeLimit: 2Gi} # uploads wait here, encrypted
---
apiVersion: v1
kind: Service
metadata: {name: gateway, namespace: llm-gateway}
spec:
  selector: {app.kubernetes.io/name: llm-egress-gateway}
  ports: [{name: http, port: 8787, targetPort: http}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: gateway, namespace: llm-gateway}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: gateway}
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: gateway, namespace: llm-gateway}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: llm-egress-gateway}
