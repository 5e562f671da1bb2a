registry: registry.example.com/shop
version: "1.4.1"
replicas: 1
