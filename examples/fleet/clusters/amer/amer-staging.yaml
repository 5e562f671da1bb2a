clusterGroup: shop
labels: {region: amer, stage: staging}
localClusterDomain: apps.amer-staging.example.com
clusterPlatform: AWS
kubeVersion: "1.33"
