# Updates for Kubernetes 1.34. In each object, `<OLD|NEW>` stands for what changes. The verdicts are marked as in `new.yaml`.
# refused: spec.selector.matchLabels.app
{apiVersion: apps/v1, kind: Deployment, metadata: {name: selector}, spec: {selector: {matchLabels: {app: <a|b>}},
  template: {metadata: {labels: {app: <a|b>}}, spec: {containers: [{name: a, image: a}]}}}}
---
# refused: spec.volumeClaimTemplates[0].metadata.labels.chart
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: labels}, spec: {selector: {matchLabels: {app: a}},
  volumeClaimTemplates: [{metadata: {name: d, labels: {chart: <v1|v2>}}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: spelling}, spec: {selector: {matchLabels: {app: a}}, <|podManagementPolicy: OrderedReady,>
  volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: <1Gi|1024Mi>}}}}],
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: <a|b>}]}}}}
---
# refused: spec.template.spec.containers[0].image
{apiVersion: batch/v1, kind: Job, metadata: {name: image}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: "a:<1|2>"}]}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: account}, spec: {backoffLimit: <1|2>,
  template: {spec: {<serviceAccountName: a,|hostNetwork: false,> restartPolicy: Never, containers: [{name: a, image: a}]}}}}
---
# refused: spec.selector
{apiVersion: batch/v1, kind: Job, metadata: {name: blank}, spec: {selector: null, backoffLimit: <1|2>,
  template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}
---
# refused: spec.clusterIP
{apiVersion: v1, kind: Service, metadata: {name: headless}, spec: {<|clusterIP: None,> ports: [{port: 80}]}}
---
# refused: data
{apiVersion: v1, kind: Secret, metadata: {name: sealed}, immutable: true, stringData: {a: <b|c>}}
---
{apiVersion: v1, kind: Secret, metadata: {name: recoded}, immutable: true, <data: {a: Yg==}|data: {a: Yg==}, stringData: {a: b}>}
---
# refused: spec.storageClassName
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: class}, spec: {storageClassName: <slow|fast>, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
# refused: roleRef.name
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: role}, roleRef: {kind: ClusterRole, name: <view|edit>}}
---
# refused: spec.size
{apiVersion: example.com/v1, kind: Cache, metadata: {name: shrinks}, spec: {size: <2|1>}}
---
{apiVersion: example.com/v1, kind: Cache, metadata: {name: reordered}, spec: {size: <1|2>, zones: [<a, b|b, a>], users: [<|{name: b, role: x},> {name: a, role: z}]}}
---
# refused: spec.users[1].role
{apiVersion: example.com/v1, kind: Cache, metadata: {name: role}, spec: {size: 1, users: [<|{name: b},> {name: a, role: <x|z>}]}}
---
# refused: spec.routing.keys
{apiVersion: example.com/v1, kind: Cache, metadata: {name: emptied}, spec: {size: 1, routing: {note: a, keys: [<a|>]}}}
---
# refused:
{apiVersion: v1, kind: Service, metadata: {name: team, namespace: guarded, labels: {team: <shop|till>}}, spec: {ports: [{port: 80}]}}
