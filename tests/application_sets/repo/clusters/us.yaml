destination: {server: "https://us.example.com"}
extra:
  labels: {env: dev}
