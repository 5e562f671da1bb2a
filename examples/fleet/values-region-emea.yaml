web:
  registry: emea.registry.example.com
