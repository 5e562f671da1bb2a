pattern:
  patches:
    frozen:
      target: {kind: ConfigMap}
      patch: {immutable: true}
