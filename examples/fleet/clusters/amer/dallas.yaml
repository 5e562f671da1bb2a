clusterGroup: shop
labels: {region: amer, stage: prod}
localClusterDomain: apps.dallas.example.com
clusterPlatform: AWS
kubeVersion: "1.33"
