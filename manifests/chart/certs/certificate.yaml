apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: jobtracer
  namespace: jobtracer-system
  labels:
    app.kubernetes.io/name: jobtracer
spec:
  secretName: jobtracer-tls
  dnsNames:
    - jobtracer.jobtracer-system.svc
  duration: 2160h
  renewBefore: 720h
  usages: [digital signature, server auth]
  privateKey:
    algorithm: ECDSA
    size: 256
    rotationPolicy: Always
  issuerRef:
    kind: Issuer
    name: jobtracer
