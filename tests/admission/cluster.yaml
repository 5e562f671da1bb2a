# What the cluster holds when the objects of `new.yaml` and `updates.yaml` arrive.
{apiVersion: v1, kind: Namespace, metadata: {name: default}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: guarded, labels: {guard: strict}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: teams, namespace: default}, data: {allowed: "shop,till"}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: caches.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Cache, plural: caches}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, properties: {ready: {type: boolean}}}
          spec:
            type: object
            required: [size]
            x-kubernetes-validations:
            - {rule: "self.mode != 'mirrored' || self.size >= 2", message: a mirror needs two, fieldPath: .size}
            - {rule: "!has(self.max__dash__age) || self.max__dash__age <= duration('1h')"}
            - {rule: "!has(self.ratio) || self.ratio / 2.0 > 0.0"}
            properties:
              size: {type: integer, format: int32, x-kubernetes-validations: [{rule: self >= oldSelf, message: it cannot shrink}]}
              mode: {type: string, enum: [single, mirrored], default: single}
              ratio: {type: number}
              port: {x-kubernetes-int-or-string: true}
              since: {type: string, format: date-time}
              max-age: {type: string, format: duration}
              free: {type: object, x-kubernetes-preserve-unknown-fields: true}
              source:
                type: object
                properties: {url: {type: string}, path: {type: string}}
                oneOf: [{required: [url]}, {required: [path]}]
              zones:
                type: array
                maxItems: 9
                items: {type: string, maxLength: 9}
                x-kubernetes-list-type: set
                x-kubernetes-validations: [{rule: self == oldSelf}]
              routing:
                type: object
                required: [keys]
                properties: {keys: {type: array, items: {type: string}, x-kubernetes-list-type: set}, note: {type: string}}
              users:
                type: array
                maxItems: 9
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string, pattern: "^[a-z]+$", maxLength: 9}
                    role: {type: string, maxLength: 9, x-kubernetes-validations: [{rule: self == oldSelf}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: services}
spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [services]}]
    objectSelector: {matchExpressions: [{key: exempt, operator: DoesNotExist}]}
  matchConditions: [{name: not-legacy, expression: "!request.name.startsWith('legacy-')"}]
  variables: [{name: teams, expression: "params.data.allowed.split(',')"}]
  validations:
  - expression: object.metadata.labels.team in variables.teams
    messageExpression: "'the team must be one of ' + params.data.allowed"
  - expression: object.spec.type == 'ClusterIP' && object.spec.ports.all(port, port.protocol == 'TCP')
  - expression: oldObject == null || object.metadata.labels.team == oldObject.metadata.labels.team
  - expression: namespaceObject.metadata.labels.guard == 'strict'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: services}
spec:
  policyName: services
  validationActions: [Deny]
  paramRef: {name: teams, namespace: default, parameterNotFoundAction: Deny}
  matchResources: {namespaceSelector: {matchLabels: {guard: strict}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: owners}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: ["*"], operations: ["*"], resources: [configmaps]}]}
  validations: [{expression: has(object.metadata.annotations), message: name an owner}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: owners}
spec: {policyName: owners, validationActions: [Warn], matchResources: {namespaceSelector: {matchLabels: {guard: strict}}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: passwords}
spec:
  failurePolicy: Ignore
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]}
  validations: [{expression: "!('password' in object.data)"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: passwords}
spec: {policyName: passwords, validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: guarded}}}}
