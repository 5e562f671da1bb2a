clusterGroup:
  name: group-one
  applications:
    hello-world: {name: hello-world, namespace: default, path: charts/all/hello-world}
