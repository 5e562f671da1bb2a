clusterGroup: shop
labels: {region: amer, stage: dev}
localClusterDomain: apps.amer-dev.example.com
clusterPlatform: AWS
kubeVersion: "1.34"
