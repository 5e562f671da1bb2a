clusterGroup: hub
localClusterDomain: apps.hub.example.com
clusterPlatform: AWS
clusterVersion: "4.20"
