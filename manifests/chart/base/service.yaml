apiVersion: v1
kind: Service
metadata:
  name: jobtracer
  namespace: jobtracer-system
  labels:
    app.kubernetes.io/name: jobtracer
spec:
  selector:
    app.kubernetes.io/name: jobtracer
  # By name, so that during a rollout that changes a port, each pod is called on its own.
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
    - name: metrics
      port: 8080
      targetPort: metrics
