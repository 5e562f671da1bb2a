# Objects for Kubernetes 1.34. A line `# refused: FIELD` says where we report the fault of the object below it, and an
# object with no such line is accepted. `tests/real/admission.rs` has a real server confirm each verdict.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {tier: null}}
spec:
  replicas: 2.0
  selector: {matchLabels: {app: web}, matchExpressions: [{key: canary, operator: DoesNotExist}]}
  strategy: {rollingUpdate: {maxSurge: 0}}
  template:
    metadata: {labels: {app: web}}
    spec:
      volumes: [{name: scratch}]
      initContainers: [{name: proxy, image: proxy, restartPolicy: Always, readinessProbe: {tcpSocket: {port: 80}}}]
      containers:
      - name: web
        image: web
        env: [{name: "1 odd.name", value: ""}, {name: A, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}}]
        resources: {requests: {cpu: 0.5, memory: 1G}, limits: {cpu: 500m, memory: 1Gi}}
        volumeMounts: [{name: scratch, mountPath: /tmp}]
---
# refused: spec.replicas
{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: three}}
---
# refused: spec.selector
{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {selector: {matchLabels: {app: a}},
  template: {metadata: {labels: {app: b}}, spec: {containers: [{name: a, image: a}]}}}}
---
# refused: spec.updateStrategy.rollingUpdate
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: a}, spec: {selector: {matchLabels: {app: a}},
  updateStrategy: {rollingUpdate: {maxSurge: 1}}, template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: a}, spec: {selector: {matchLabels: {app: a}},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a, volumeMounts: [{name: data, mountPath: /d}]}]}}}}
---
# refused: template.spec.containers[0].livenesProbe
{apiVersion: v1, kind: PodTemplate, metadata: {name: a}, template: {spec: {containers: [{name: a, image: a, livenesProbe: {}}]}}}
---
# refused: template.spec.containers[0].env[0].value
{apiVersion: v1, kind: PodTemplate, metadata: {name: a}, template: {spec: {containers: [{name: a, image: a, env: [{name: A, value: 1}]}]}}}
---
# refused: template.spec.containers[0].volumeMounts[0].name
{apiVersion: v1, kind: PodTemplate, metadata: {name: a}, template: {spec: {containers: [{name: a, image: a, volumeMounts: [{name: b, mountPath: /b}]}]}}}
---
# refused: template.spec.containers[0].resources.requests.memory
{apiVersion: v1, kind: PodTemplate, metadata: {name: a}, template: {spec: {containers: [{name: a, image: a, resources: {requests: {memory: 1Gi}, limits: {memory: 1G}}}]}}}
---
# refused: template.spec.containers[0].resources.limits.memory
{apiVersion: v1, kind: PodTemplate, metadata: {name: a}, template: {spec: {containers: [{name: a, image: a, resources: {limits: {memory: 1GB}}}]}}}
---
# refused: template.spec.initContainers[0].readinessProbe
{apiVersion: v1, kind: PodTemplate, metadata: {name: a}, template: {spec: {containers: [{name: a, image: a}],
  initContainers: [{name: b, image: b, readinessProbe: {tcpSocket: {port: 80}}}]}}}
---
# refused: template.spec.tolerations[0].value
{apiVersion: v1, kind: PodTemplate, metadata: {name: a}, template: {spec: {containers: [{name: a, image: a}], tolerations: [{key: a, operator: Exists, value: b}]}}}
---
# refused: template.spec.volumes[0].projected.sources[1].secret.items[0].path
{apiVersion: v1, kind: PodTemplate, metadata: {name: a}, template: {spec: {containers: [{name: a, image: a}], volumes: [{name: a, projected: {sources: [
  {configMap: {name: a, items: [{key: a, path: a}]}}, {secret: {name: a, items: [{key: a, path: a}]}}]}}]}}}
---
# refused: spec.template.spec.restartPolicy
{apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {template: {spec: {containers: [{name: a, image: a}]}}}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: a}, spec: {schedule: "*/5 2-4 ? JAN,feb mon-fri", timeZone: Europe/Oslo,
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}}}
---
# refused: spec.schedule
{apiVersion: batch/v1, kind: CronJob, metadata: {name: a}, spec: {schedule: "0 0 * * 7",
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}}}
---
# refused: apiVersion
{apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: a}}
---
# refused: kind
{apiVersion: apps/v1, kind: Deploymnet, metadata: {name: a}}
---
# refused: metadata.name
{apiVersion: v1, kind: Service, metadata: {name: Hello_World}, spec: {ports: [{port: 80}]}}
---
# refused: spec.ports[1].name
{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{name: a, port: 80}, {port: 81}]}}
---
# refused: spec.ports[0].targetPort
{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 80, targetPort: "8080"}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {clusterIP: None}}
---
# refused: metadata.labels["app.kubernetes.io/version"]
{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {app.kubernetes.io/version: 1.0+build}}}
---
# refused: data["a/b"]
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a/b: c}}
---
# refused: data.password
{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {password: not base64}}
---
# refused: data
{apiVersion: v1, kind: Secret, metadata: {name: a}, type: kubernetes.io/tls, stringData: {tls.crt: ""}}
---
{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {wrapped: "YWJj\nZA==\n", numbers: [1, null]}}
---
# refused: spec.resources.requests.storage
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}, spec: {accessModes: [ReadWriteOnce]}}
---
# refused: spec.limits[0].min.cpu
{apiVersion: v1, kind: LimitRange, metadata: {name: a}, spec: {limits: [{type: Container, min: {cpu: 2}, max: {cpu: 1}}]}}
---
# refused: spec.hard.cpus
{apiVersion: v1, kind: ResourceQuota, metadata: {name: a}, spec: {hard: {cpus: 1}}}
---
# refused: spec.rules[0].http.paths[0].pathType
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}, spec: {rules: [{host: "*.example.com",
  http: {paths: [{path: /, backend: {service: {name: a, port: {number: 80}}}}]}}]}}
---
# refused: spec.egress[0].to[0].ipBlock.except[0]
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}, spec: {egress: [{to: [{ipBlock: {cidr: 10.0.0.0/8, except: [11.0.0.0/16]}}]}]}}
---
# refused: spec
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {minAvailable: 1, maxUnavailable: 10%}}
---
# refused: spec.maxReplicas
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a}, spec: {minReplicas: 3, maxReplicas: 2,
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "Team:Read_All"}}
---
# refused: subjects[0].namespace
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: a}, roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: ServiceAccount, name: a}]}
---
# refused: webhooks[0].sideEffects
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: a},
  webhooks: [{name: a.example.com, admissionReviewVersions: [v1], clientConfig: {service: {name: a, namespace: a}}}]}
---
# refused: spec.validations[0].expression
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: a}, spec: {validations: [{expression: "a +"}],
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}}}
---
# refused: spec.versions[0].schema.openAPIV3Schema.x-kubernetes-validations[0].rule
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: as.example.com}, spec: {group: example.com, scope: Cluster,
  names: {kind: A, plural: as}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object,
    x-kubernetes-validations: [{rule: "[2, 1].sort() == [1, 2]"}]}}}]}}
---
# refused: spec.versions[0].schema.openAPIV3Schema.x-kubernetes-validations[0].messageExpression
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: as.example.com}, spec: {group: example.com, scope: Cluster,
  names: {kind: A, plural: as}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object,
    x-kubernetes-validations: [{rule: "true", messageExpression: "'a' +"}]}}}]}}
---
# refused: spec.auditAnnotations[0].valueExpression
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: a}, spec: {auditAnnotations: [{key: a, valueExpression: "'a' +"}],
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}}}
---
# refused: spec.versions[0].schema.openAPIV3Schema.properties.spec.type
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: as.example.com}, spec: {group: example.com, scope: Cluster,
  names: {kind: A, plural: as}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {}}}}}]}}
---
{apiVersion: example.com/v1, kind: Cache, metadata: {name: a}, status: {ready: 1}, spec: {size: 2, mode: null, ratio: 1, port: http,
  since: "2030-01-31T12:00:00+01:00", free: {any: thing}, zones: [a, b], users: [{name: a}], max-age: 1m}}
---
# refused: spec.sise
{apiVersion: example.com/v1, kind: Cache, metadata: {name: a}, spec: {size: 1, sise: 1}}
---
# refused: spec.size
{apiVersion: example.com/v1, kind: Cache, metadata: {name: a}, spec: {}}
---
# The format `int32` is not enforced.
{apiVersion: example.com/v1, kind: Cache, metadata: {name: a}, spec: {size: 3000000000}}
---
# refused: spec.mode
{apiVersion: example.com/v1, kind: Cache, metadata: {name: a}, spec: {size: 1, mode: quick}}
---
# refused: spec.since
{apiVersion: example.com/v1, kind: Cache, metadata: {name: a}, spec: {size: 1, since: "2030-02-31T12:00:00Z"}}
---
# refused: spec.zones[1]
{apiVersion: example.com/v1, kind: Cache, metadata: {name: a}, spec: {size: 1, zones: [a, a]}}
---
# refused: spec.users[1]
{apiVersion: example.com/v1, kind: Cache, metadata: {name: a}, spec: {size: 1, users: [{name: a}, {name: a, role: reader}]}}
---
# refused: spec.users[0].name
{apiVersion: example.com/v1, kind: Cache, metadata: {name: a}, spec: {size: 1, users: [{name: A}]}}
---
# refused: spec.size
{apiVersion: example.com/v1, kind: Cache, metadata: {name: a}, spec: {size: 1, mode: mirrored}}
---
# refused: spec
{apiVersion: example.com/v1, kind: Cache, metadata: {name: a}, spec: {size: 1, max-age: 2h}}
---
# refused: spec.source
{apiVersion: example.com/v1, kind: Cache, metadata: {name: a}, spec: {size: 1, source: {url: a, path: b}}}
---
# refused: apiVersion
{apiVersion: example.com/v2, kind: Cache, metadata: {name: a}, spec: {size: 1}}
---
# refused: metadata.name
{apiVersion: example.com/v1, kind: Cache, metadata: {name: A}, spec: {size: 1}}
---
# The policies of `cluster.yaml` hold in the namespace `guarded`, and see the defaults.
{apiVersion: v1, kind: Service, metadata: {name: a, namespace: guarded, labels: {team: shop}}, spec: {ports: [{port: 80}]}}
---
# refused:
{apiVersion: v1, kind: Service, metadata: {name: a, namespace: guarded, labels: {team: shop}}, spec: {ports: [{port: 53, protocol: UDP}]}}
---
# refused:
{apiVersion: v1, kind: Service, metadata: {name: a, namespace: guarded, labels: {team: other}}, spec: {ports: [{port: 80}]}}
---
# refused:
{apiVersion: v1, kind: Service, metadata: {name: no-labels, namespace: guarded}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: legacy-a, namespace: guarded}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: a, namespace: guarded, labels: {exempt: "yes"}}, spec: {ports: [{port: 80}]}}
---
# A policy that only warns, and one that fails open, refuse nothing.
{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: guarded}}
---
# refused:
{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: guarded}, data: {password: a}}
