## @section The component `web`
##
web:
  ## Whether the component is deployed at all.
  ##
  enabled: true
  ## How many pods run. It has no effect while `autoscaling.enabled` is on.
  ##
  replicas: 2
  ## The image. A digest wins over the tag.
  ##
  image:
    registry: registry.example.com
    repository: shop/web
    tag: 2.4.1
    digest: ""
    pullPolicy: IfNotPresent
  ## Lines of the configuration file. They may hold templates.
  ##
  configuration: |-
    listen = 0.0.0.0:{{ .Values.web.ports.http }}
    name = {{ include "helpers.name" . }}
  ports:
    http: 8080
    metrics: 9090
  ## Variables of the container, as in:
  ## environment:
  ##   - name: LOG_LEVEL
  ##     value: debug
  ##
  environment:
    - name: LOG_LEVEL
      value: "info"
  ## One of `small` and `large`. It has no effect if `resources` is set.
  ##
  size: small
  resources: {}
  ## What decides whether the container lives, and whether it gets requests.
  ##
  probes:
    livenessProbe: {enabled: true, initialDelaySeconds: 10, periodSeconds: 20, timeoutSeconds: 5, failureThreshold: 6}
    readinessProbe:
      enabled: true
      initialDelaySeconds: 5
      periodSeconds: 10
      timeoutSeconds: 1
      failureThreshold: 3
  securityContext:
    runAsUser: 1001
    runAsNonRoot: true
    readOnlyRootFilesystem: true
    capabilities:
      drop: ["ALL"]
  ## Where the pods run.
  ##
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  service:
    type: ClusterIP
    annotations: {}
  autoscaling:
    enabled: false
    most: 5
    targetPercent: ~
## The component ends here.

global:
  registry: ""
nameOverride: ""
## Labels of every object.
##
labels:
  team: shop
## The password. One is made if it is empty.
##
password: ""
tls: false
definitions: false
