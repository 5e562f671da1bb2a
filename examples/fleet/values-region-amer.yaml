web:
  registry: amer.registry.example.com
