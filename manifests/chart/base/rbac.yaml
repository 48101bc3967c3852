apiVersion: v1
kind: ServiceAccount
metadata:
  name: jobtracer
  namespace: jobtracer-system
  labels:
    app.kubernetes.io/name: jobtracer
---
# RBAC cannot limit a write to certain fields or to a name prefix. The policy-*.yaml files do that.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: jobtracer
  labels:
    app.kubernetes.io/name: jobtracer
rules:
  # Which namespaces are traced. get: a pod can reach admission before its namespace reaches the cache.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # Whether a sidecar would fit a namespace's limits.
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list, watch]
  # Whether a sidecar's Role would take a place in a quota, and whether each node can run a native sidecar.
  - apiGroups: [""]
    resources: [resourcequotas, nodes]
    verbs: [list, watch]
  - apiGroups: [tracers.tracepusher.github.io]
    resources: [jobtracers]
    verbs: [list, watch]
  - apiGroups: [tracers.tracepusher.github.io]
    resources: [jobtracers/status]
    verbs: [patch]
  # get: a pod can reach admission before its Job reaches the cache. patch: marks what has been sent.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, patch]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, list, watch]
  # patch: marks what has been sent, and rescues a pod that is stuck on the sidecar.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch]
  # Events say why a pod waited, and tell a Job's author about a bad setting.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch, create]
  # The grants that let a sidecar watch its own pod.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [list, watch, create, update, delete]
  # This ClusterRole owns every grant, so that uninstalling collects them.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [jobtracer]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: jobtracer
  labels:
    app.kubernetes.io/name: jobtracer
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: jobtracer
subjects:
  - kind: ServiceAccount
    name: jobtracer
    namespace: jobtracer-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: jobtracer
  namespace: jobtracer-system
  labels:
    app.kubernetes.io/name: jobtracer
# RBAC cannot limit `create` by name, so it has rules of its own.
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [jobtracer]
    verbs: [get, list, watch, update]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [jobtracer-state]
    verbs: [list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: jobtracer
  namespace: jobtracer-system
  labels:
    app.kubernetes.io/name: jobtracer
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: jobtracer
subjects:
  - kind: ServiceAccount
    name: jobtracer
    namespace: jobtracer-system
