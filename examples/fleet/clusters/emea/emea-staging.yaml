clusterGroup: shop
labels: {region: emea, stage: staging}
localClusterDomain: apps.emea-staging.example.com
clusterPlatform: AWS
kubeVersion: "1.33"
