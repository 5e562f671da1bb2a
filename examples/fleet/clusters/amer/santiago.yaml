clusterGroup: shop
labels: {region: amer, stage: prod}
localClusterDomain: apps.santiago.example.com
clusterPlatform: AWS
kubeVersion: "1.33"
