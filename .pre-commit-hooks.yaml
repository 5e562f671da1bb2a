# Both hooks check the whole repository, since any file, even one that was deleted, can change what a cluster gets.
- id: pattern-lint
  name: pattern lint
  description: Find mistakes in an Argo CD repository, on every cluster
  entry: packaging/hook lint
  language: script
  pass_filenames: false
  always_run: true

- id: pattern-test
  name: pattern test
  description: Check the clusters against their golden files
  entry: packaging/hook test
  language: script
  pass_filenames: false
  always_run: true
