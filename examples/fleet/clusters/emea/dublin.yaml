clusterGroup: shop
labels: {region: emea, stage: prod}
localClusterDomain: apps.dublin.example.com
clusterPlatform: AWS
kubeVersion: "1.33"
