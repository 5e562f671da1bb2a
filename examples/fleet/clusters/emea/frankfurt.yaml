clusterGroup: shop
labels: {region: emea, stage: prod}
localClusterDomain: apps.frankfurt.example.com
clusterPlatform: AWS
kubeVersion: "1.33"
