# The canary: the first cluster in production to get a new version.
web:
  version: "2.4.1"
