apiVersion: apps/v1
kind: Deployment
metadata:
  name: jobtracer
  namespace: jobtracer-system
  labels:
    app.kubernetes.io/name: jobtracer
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: jobtracer
  template:
    metadata:
      labels:
        app.kubernetes.io/name: jobtracer
    spec:
      serviceAccountName: jobtracer
      # The Service's own variables would start with JOBTRACER_, like the settings.
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: jobtracer
          # Pods on their way out must not count, or a rollout can end with both replicas on one node.
          matchLabelKeys: [pod-template-hash]
      # No runAsUser: the image names a numeric user, and some platforms assign their own.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: jobtracer
          image: jobtracer-webhook
          imagePullPolicy: IfNotPresent
          args: [serve]
          env:
            - name: JOBTRACER_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: JOBTRACER_SIDECAR_IMAGE
              value: jobtracer-sidecar
            # The admission policy has a copy: see manifests/base/pause-image.
            - name: JOBTRACER_PAUSE_IMAGE
              value: registry.k8s.io/pause:3.10
            # Given here as well, so that an image with another default listens where the Service sends.
            - name: JOBTRACER_WEBHOOK_PORT
              value: "10250"
          ports:
            # A private GKE control plane reaches nodes and their pods on ports 443 and 10250 only.
            - name: webhook
              containerPort: 10250
            - name: metrics
              containerPort: 8080
          # Asked every second, so a rollout moves on at once; a large cluster has five minutes to fill the caches.
          startupProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 3
          # A restart empties the export queues, so a busy node gets two minutes' patience.
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          # No CPU limit: throttling would delay the creation of every Job's pod.
          resources:
            requests:
              cpu: 50m
              memory: 128Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: tls
              mountPath: /etc/jobtracer/tls
              readOnly: true
      volumes:
        - name: tls
          secret:
            secretName: jobtracer-tls
