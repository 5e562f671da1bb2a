destination: {server: "https://eu.example.com"}
extra:
  labels: {env: prod, region: eu}
  annotations: {owner: ops}
