# The name and version are the tracepusher operator's, so its JobTracers carry over.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobtracers.tracers.tracepusher.github.io
  labels:
    app.kubernetes.io/name: jobtracer
spec:
  group: tracers.tracepusher.github.io
  scope: Namespaced
  names:
    kind: JobTracer
    listKind: JobTracerList
    plural: jobtracers
    singular: jobtracer
    shortNames: [jt]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Endpoint
          type: string
          jsonPath: .status.endpoint
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: Traces the Jobs of its namespace. Of several in one namespace, the oldest applies.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: >-
                Where the spans go, and what is added to the pods. A field that is not set here comes from the service's
                JOBTRACER_DEFAULTS, or else has the default that its description gives.
              # No field has a `default`: the API server would store it, and it would hide the service's.
              type: object
              x-kubernetes-validations:
                - message: needs a collectorEndpoint, since credentials go only to the endpoint beside them
                  fieldPath: .headersSecret
                  rule: "!has(self.headersSecret) || (has(self.collectorEndpoint) && self.collectorEndpoint.trim() != '')"
                - message: needs a collectorEndpoint, since it is trusted only for the endpoint beside it
                  fieldPath: .caBundle
                  rule: "!has(self.caBundle) || (has(self.collectorEndpoint) && self.collectorEndpoint.trim() != '')"
              properties:
                collectorEndpoint:
                  description: >-
                    The OTLP collector, such as http://collector.observability:4318. If empty, the service's default
                    is used where the namespace has the label tracepusher/enabled=true or matches the service's
                    selector; elsewhere only Jobs with a tracepusher/collector annotation are traced.
                  type: string
                  maxLength: 2048
                  # Each rule lets an unchanged value pass. The tracepusher operator stored any text,
                  # and such an object must still take a status and give up its finalizer.
                  x-kubernetes-validations:
                    - message: must have no white space inside it
                      optionalOldSelf: true
                      rule: >-
                        oldSelf == optional.of(self) || !self.trim().matches(r'[\s\pZ\pC]')
                    - message: the scheme must be http, https, grpc or grpcs
                      optionalOldSelf: true
                      rule: >-
                        oldSelf == optional.of(self) || !self.matches('^[^/?#]*://') ||
                        self.trim().matches('(?i)^(http|grpc)s?://')
                    - message: must not hold a user or password; put credentials in a Secret and name it in headersSecret
                      optionalOldSelf: true
                      rule: >-
                        oldSelf == optional.of(self) || !self.matches('^([^/?#]*://)?[^/?#]*@')
                    - message: must name a host, as in http://collector.observability:4318
                      optionalOldSelf: true
                      rule: >-
                        oldSelf == optional.of(self) || !self.trim().matches('^([:/?#]|[^/?#]*://([:/?#]|$))')
                    - message: >-
                        must have the form [scheme://]host[:port][/path], with a port from 1 to 65535
                        and any IPv6 address in brackets
                      optionalOldSelf: true
                      rule: >-
                        oldSelf == optional.of(self) || self.trim().matches(
                        r'^([^/?#]*://)?([^/?#]*@)?(\[[0-9a-fA-F:.]+\]|[^:/?#\[\]]*)(:([1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5]))?([/?#].*)?$')
                protocol:
                  description: If unset, port 4317 or a grpc or grpcs scheme means grpc, and anything else http/protobuf.
                  type: string
                  enum: [grpc, http/protobuf]
                headersSecret:
                  description: >-
                    The name of a Secret in this namespace. Each key is a header to send to collectorEndpoint, and its
                    value that header's value. A Role must let jobtracer's ServiceAccount get this Secret.
                  type: string
                  maxLength: 253
                  x-kubernetes-validations:
                    - message: must be the name of a Secret in this namespace (lower-case letters, digits, '-' and '.')
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                caBundle:
                  description: The certificates to trust for collectorEndpoint, as PEM text.
                  type: string
                  maxLength: 16384
                  x-kubernetes-validations:
                    - message: must be PEM text with a BEGIN CERTIFICATE line, not base64 or a file name
                      rule: self.contains('-----BEGIN CERTIFICATE-----')
                    - message: must not hold a private key
                      rule: "!self.contains('PRIVATE KEY-----')"
                serviceName:
                  description: The service.name of the spans. By default, k8s.
                  type: string
                  minLength: 1
                  maxLength: 256
                serviceNameFrom:
                  description: >-
                    What the service.name of the spans is: serviceName (Fixed, the default), the workload's name,
                    or the namespace's.
                  type: string
                  enum: [Fixed, Workload, Namespace]
                labels:
                  description: >-
                    The keys of labels to copy from each Job and its namespace, as the resource attributes
                    k8s.job.label.<key> and k8s.namespace.label.<key>.
                  type: array
                  maxItems: 32
                  items:
                    type: string
                    maxLength: 317
                    x-kubernetes-validations:
                      - message: must be a label's key, such as team or example.com/team
                        rule: >-
                          self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[a-zA-Z0-9]([-\w.]{0,61}[a-zA-Z0-9])?$')
                attributes:
                  description: Resource attributes to add to every span. They merge with the service's defaults.
                  type: object
                  maxProperties: 64
                  additionalProperties:
                    type: string
                    maxLength: 1024
                  x-kubernetes-validations:
                    - message: an attribute's name must not be empty
                      rule: "!('' in self)"
                sidecar:
                  description: >-
                    Auto, the default, leaves the sidecar out wherever it could change a Job's outcome. Always adds it
                    regardless, with real resource requests. Never leaves it out. The trace is complete with all three.
                  type: string
                  enum: [Auto, Never, Always]
                propagate:
                  description: >-
                    Sets TRACEPARENT in each container that has none, so that its own spans join the trace. On by default.
                  type: boolean
                failureLogs:
                  description: Puts a failed container's last log lines in its span. Off by default, as logs can hold secrets.
                  type: boolean
                otelEnv:
                  description: Gives containers the OTEL_* variables that they lack, so that their SDK reaches the same collector.
                  type: boolean
            status:
              description: What the service made of this JobTracer.
              type: object
              properties:
                endpoint:
                  description: The address that spans are sent to.
                  type: string
                observedGeneration:
                  description: The generation that this status describes.
                  type: integer
                  format: int64
                  minimum: 0
                conditions:
                  description: Ready says whether spans are delivered, and Injecting whether pods get the sidecar.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type:
                        type: string
                        maxLength: 316
                      status:
                        type: string
                        enum: ["True", "False", Unknown]
                      reason:
                        type: string
                        minLength: 1
                        maxLength: 1024
                      message:
                        type: string
                        maxLength: 32768
                      lastTransitionTime:
                        type: string
                        format: date-time
                      observedGeneration:
                        type: integer
                        format: int64
                        minimum: 0
