# Needs Kubernetes 1.30 or later, and a Gateway that terminates TLS.
# Replace the image, my-gateway and wophost.example.com, then:
#   kubectl create secret generic wophost \
#     --from-literal WOPHOST_DATABASE_URL=postgres://... \
#     --from-literal WOPHOST_MASTER_KEY="$(openssl rand -base64 32)"
#   kubectl apply -f kubernetes.yaml
#   kubectl exec deploy/wophost -- wophost keys create --tenant acme --subject ana --admin
apiVersion: apps/v1
kind: Deployment
metadata:
  name: wophost
spec:
  replicas: 2
  selector:
    matchLabels: {app: wophost}
  template:
    metadata:
      labels: {app: wophost}
    spec:
      automountServiceAccountToken: false
      # A Service's own variables would start with WOPHOST_ too.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: wophost
          image: registry.example.com/wophost:latest
          env:
            - {name: WOPHOST_PUBLIC_URL, value: "https://wophost.example.com"}
            - {name: WOPHOST_METRICS_LISTEN, value: ":9090"}
            - {name: WOPHOST_LOG_FORMAT, value: json}
          envFrom:
            - secretRef: {name: wophost}
          ports:
            - {name: http, containerPort: 8787}
            - {name: metrics, containerPort: 9090}
          # A host listens only once the schema is migrated.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
          lifecycle:
            # Keeps serving until the gateway has noticed that the pod is going.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: wophost
spec:
  selector: {app: wophost}
  ports:
    - {name: http, port: 80, targetPort: http}
---
# Paths under /approve/ and /interrupts/ hold tokens that can approve. The Gateway API has no switch for
# access logs, so have your gateway leave the path out of them, or turn them off for this host name.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: wophost
spec:
  parentRefs:
    - {name: my-gateway, sectionName: https}
  hostnames: [wophost.example.com]
  rules:
    - backendRefs:
        - {name: wophost, port: 80}
      # None: a poll lasts up to 60 s, and an event stream as long as its run.
      timeouts: {request: 0s}
