clusterGroup:
  name: shop
  namespaces: [shop]
  argoProjects: [shop]
  applications:
    web:
      name: web
      namespace: shop
      argoProject: shop
      path: charts/web
