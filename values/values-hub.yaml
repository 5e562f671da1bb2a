clusterGroup:
  name: hub
  namespaces: [shop]
  argoProjects: [shop]
  applications:
    site-config:
      name: site-config
      namespace: shop
      argoProject: shop
      path: charts/site-config
    storefront:
      name: storefront
      namespace: shop
      argoProject: shop
      path: charts/storefront

storefront:
  replicas: 3

site:
  features:
    reports: true
