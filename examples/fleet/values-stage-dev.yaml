web:
  version: "2.6.0"
