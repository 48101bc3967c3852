# Its creation time is the install time, and the service keeps its breakers and its selector's history here.
# It has no `data` and no annotations, so that an upgrade leaves them alone.
apiVersion: v1
kind: ConfigMap
metadata:
  name: jobtracer-state
  namespace: jobtracer-system
  labels:
    app.kubernetes.io/name: jobtracer
