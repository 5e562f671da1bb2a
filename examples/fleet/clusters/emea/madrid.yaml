clusterGroup: shop
labels: {region: emea, stage: prod}
localClusterDomain: apps.madrid.example.com
clusterPlatform: AWS
kubeVersion: "1.33"
