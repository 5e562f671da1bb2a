clusterGroup: edge
localClusterDomain: apps.oslo.example.com
hubClusterDomain: apps.hub.example.com
clusterPlatform: BareMetal
clusterVersion: "4.20"
extra:
  currency: NOK
