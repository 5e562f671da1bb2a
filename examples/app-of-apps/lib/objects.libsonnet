{
  configMap(name, data):: {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: name, namespace: std.extVar('namespace') },
    data: data,
  },
}
