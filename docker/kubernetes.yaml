# Replicas that share Valkey, with TLS on every link. Point `image` at your registry. The replicas serve
# only their own build of NVRTC, so build it with your programs' CUDA_VERSION. Then, from this folder:
#   ./make-secrets.sh kiln-replicas.kiln.svc.cluster.local kiln.kiln.svc.cluster.local
#   kubectl create namespace kiln
#   kubectl label namespace kiln pod-security.kubernetes.io/enforce=restricted
#   kubectl -n kiln create secret generic kiln --from-file=secrets/kiln
#   kubectl -n kiln create secret generic kiln-valkey --from-file=secrets/valkey
#   kubectl -n kiln apply -f kubernetes.yaml
# Whoever can start a pod in a namespace can read its secrets, so keep clients out of that one.
# kubernetes-client.yaml is an example of a client.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kiln
spec:
  selector:
    matchLabels: {app: kiln}
  template:
    metadata:
      labels: {app: kiln}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      automountServiceAccountToken: false
      # A Service named kiln would otherwise add KILN_... variables of its own.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: kilnd
          image: kiln
          env:
            - {name: KILN_TOKEN_FILE, value: /etc/kiln/tokens}
            - {name: KILN_TLS_CERT, value: /etc/kiln/tls.crt}
            - {name: KILN_TLS_KEY, value: /etc/kiln/tls.key}
            - {name: KILN_REMOTE_CACHE, value: "rediss://kiln-valkey:6379"}
            - {name: KILN_REMOTE_CA, value: /etc/kiln/valkey.crt}
            - {name: KILN_REMOTE_PASSWORD_FILE, value: /etc/kiln/redis-password}
            # Only the replicas can write to Valkey, so what they find there came from a writer.
            - {name: KILN_TRUST_CALLER_ENTRIES, value: "1"}
            - {name: KILN_METRICS, value: "0.0.0.0:9464"}
          ports:
            - {name: grpc, containerPort: 7878}
            - {name: metrics, containerPort: 9464}
          # The daemon sizes its workers, and their memory together, from these limits.
          resources:
            requests: {cpu: "4", memory: 8Gi}
            limits: {cpu: "4", memory: 8Gi}
          # These go through the Unix socket, because Kubernetes' own gRPC probe cannot use TLS.
          startupProbe:
            exec: {command: [kiln, health]}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            exec: {command: [kiln, health]}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            exec: {command: [kiln, health]}
            periodSeconds: 20
            timeoutSeconds: 10
          lifecycle:
            # Lets the Service stop sending calls before the daemon starts to drain.
            preStop:
              exec: {command: [sleep, "5"]}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/kiln}
            - {name: secrets, mountPath: /etc/kiln, readOnly: true}
      volumes:
        # Room for the cache (4 GiB) and for precompiled headers (2 GiB).
        - name: cache
          emptyDir: {sizeLimit: 8Gi}
        - name: secrets
          secret: {secretName: kiln}
---
apiVersion: v1
kind: Service
metadata:
  name: kiln
spec:
  selector: {app: kiln}
  ports:
    - {name: grpc, port: 7878, appProtocol: tls}
---
# With no address of its own, its name stands for every ready replica, and clients balance among them.
apiVersion: v1
kind: Service
metadata:
  name: kiln-replicas
spec:
  clusterIP: None
  selector: {app: kiln}
  ports:
    - {name: grpc, port: 7878, appProtocol: tls}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: kiln
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: kiln}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 80}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kiln
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: kiln}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kiln-valkey
spec:
  selector:
    matchLabels: {app: kiln-valkey}
  template:
    metadata:
      labels: {app: kiln-valkey}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: valkey
          image: valkey/valkey:8
          command:
            - sh
            - -c
            - >-
              exec valkey-server --requirepass "$(cat /etc/kiln/redis-password)"
              --port 0 --tls-port 6379 --tls-auth-clients no
              --tls-cert-file /etc/kiln/tls.crt --tls-key-file /etc/kiln/tls.key
              --maxmemory 2gb --maxmemory-policy volatile-lru --save ""
          ports:
            - {name: redis, containerPort: 6379}
          resources:
            requests: {cpu: 100m, memory: 3Gi}
            limits: {memory: 3Gi}
          readinessProbe:
            tcpSocket: {port: redis}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /etc/kiln, readOnly: true}
      volumes:
        - name: secrets
          secret: {secretName: kiln-valkey}
---
apiVersion: v1
kind: Service
metadata:
  name: kiln-valkey
spec:
  selector: {app: kiln-valkey}
  ports:
    - {name: redis, port: 6379}
---
# Whoever can write to Valkey can run code in every client, so the password is not its only guard.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: kiln-valkey
spec:
  podSelector:
    matchLabels: {app: kiln-valkey}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: kiln}
      ports:
        - {port: 6379}
