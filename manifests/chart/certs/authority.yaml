# A long-lived authority of our own. With a self-signed serving certificate, each renewal would change
# the caBundle a minute before the pods saw the new key, and admission would fail in between.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: jobtracer-self-signed
  namespace: jobtracer-system
  labels:
    app.kubernetes.io/name: jobtracer
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: jobtracer-ca
  namespace: jobtracer-system
  labels:
    app.kubernetes.io/name: jobtracer
spec:
  isCA: true
  commonName: jobtracer-ca
  secretName: jobtracer-ca
  duration: 87600h
  privateKey:
    algorithm: ECDSA
    size: 256
    # With the same key, the renewed authority still vouches for the certificate in use.
    rotationPolicy: Never
  issuerRef:
    kind: Issuer
    name: jobtracer-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: jobtracer
  namespace: jobtracer-system
  labels:
    app.kubernetes.io/name: jobtracer
spec:
  ca:
    secretName: jobtracer-ca
