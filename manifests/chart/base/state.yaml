# Its creation time is the install time, and the service keeps its breakers here.
# It has no `data`, so that an upgrade leaves them alone.
apiVersion: v1
kind: ConfigMap
metadata:
  name: jobtracer-state
  namespace: jobtracer-system
  labels:
    app.kubernetes.io/name: jobtracer
