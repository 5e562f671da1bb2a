apiVersion: v2
name: helpers
type: library
version: 1.2.0
