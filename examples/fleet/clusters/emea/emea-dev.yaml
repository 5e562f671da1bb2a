clusterGroup: shop
labels: {region: emea, stage: dev}
localClusterDomain: apps.emea-dev.example.com
clusterPlatform: AWS
kubeVersion: "1.34"
