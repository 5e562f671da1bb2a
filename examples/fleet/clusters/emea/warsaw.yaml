clusterGroup: shop
labels: {region: emea, stage: prod}
localClusterDomain: apps.warsaw.example.com
clusterPlatform: BareMetal
kubeVersion: "1.33"
