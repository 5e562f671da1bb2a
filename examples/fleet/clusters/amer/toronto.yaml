clusterGroup: shop
labels: {region: amer, stage: prod}
localClusterDomain: apps.toronto.example.com
clusterPlatform: AWS
kubeVersion: "1.33"
