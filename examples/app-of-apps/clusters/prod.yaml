destination: {server: "https://prod.example.com:6443"}
extra:
  labels: {replicas: "5"}
