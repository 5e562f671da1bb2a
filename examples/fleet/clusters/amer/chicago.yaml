clusterGroup: shop
labels: {region: amer, stage: prod}
localClusterDomain: apps.chicago.example.com
clusterPlatform: AWS
kubeVersion: "1.33"
