creation_rules:
  - path_regex: values-santiago\.yaml$
    age: age1tsmhux7q9r3f5z66f87sfn4w92yf46t9qth5p04a8glvuj9qdvwsvsfy2r
