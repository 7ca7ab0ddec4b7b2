# Replicas of the fleet server on PostgreSQL. docs/containers.md has the three secrets that this needs.
# Change the image and --public-url.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pawl-fleet
  labels: {app.kubernetes.io/name: pawl-fleet}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: pawl-fleet}
  template:
    metadata:
      labels: {app.kubernetes.io/name: pawl-fleet}
    spec:
      automountServiceAccountToken: false
      # The service's variables would begin with PAWL_FLEET_, as Pawl's own do.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: pawl-fleet}
      containers:
        - name: pawl-fleet
          image: registry.example.com/pawl-fleet:1.2.0
          # These follow the image's own, which name the data directory and the port.
          args:
            - --public-url=https://fleet.example.com
            - --tls-cert=/etc/pawl-fleet/tls/tls.crt
            - --tls-key=/etc/pawl-fleet/tls/tls.key
            # Whichever replica finds the database empty starts the fleet with these. None makes a key.
            - --authority=/etc/pawl-fleet/authority
            - --admin-token-file=/etc/pawl-fleet/secrets/admin-token
            # A device that waits in a long poll takes up to 50 KiB, and more with TLS.
            - --max-connections=10000
            - --json
          env:
            - name: PAWL_FLEET_DATABASE
              valueFrom:
                secretKeyRef: {name: pawl-fleet, key: database}
          ports:
            - {name: https, containerPort: 8470}
          # The first start after an upgrade converts the database, and would begin anew if it were cut short.
          startupProbe:
            httpGet: {path: /openapi.json, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 17280
          # /healthz waits up to 5 seconds for the database.
          readinessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 10
            timeoutSeconds: 8
            failureThreshold: 2
          # This asks nothing of the database, whose outage no restart would mend.
          livenessProbe:
            httpGet: {path: /openapi.json, port: https, scheme: HTTPS}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 4
          # The load balancer learns of the stop before the server closes its port.
          lifecycle:
            preStop:
              sleep: {seconds: 10}
          resources:
            requests: {cpu: 250m, memory: 512Mi, ephemeral-storage: 8Gi}
            limits: {memory: 2Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/pawl-fleet}
            - {name: tls, mountPath: /etc/pawl-fleet/tls, readOnly: true}
            - {name: authority, mountPath: /etc/pawl-fleet/authority, readOnly: true}
            - {name: secrets, mountPath: /etc/pawl-fleet/secrets, readOnly: true}
      volumes:
        # It only caches bundles. A sizeLimit, which the server cannot see, would get the pod evicted.
        - name: data
          emptyDir: {}
        - name: secrets
          secret: {secretName: pawl-fleet, defaultMode: 0440}
        - name: tls
          secret: {secretName: pawl-fleet-tls, defaultMode: 0440}
        # Delete this secret once the fleet runs. An empty database then stops the replicas, and starts no second fleet.
        - name: authority
          secret: {secretName: pawl-fleet-authority, defaultMode: 0440, optional: true}
---
apiVersion: v1
kind: Service
metadata:
  name: pawl-fleet
  labels: {app.kubernetes.io/name: pawl-fleet}
spec:
  type: LoadBalancer
  # The audit log and the limit on wrong tokens need each client's own address.
  externalTrafficPolicy: Local
  selector: {app.kubernetes.io/name: pawl-fleet}
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pawl-fleet
  labels: {app.kubernetes.io/name: pawl-fleet}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: pawl-fleet}
