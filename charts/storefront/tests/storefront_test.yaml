suite: the storefront
release:
  name: shop
tests:
  - it: runs the chosen version from the chosen registry
    template: deployment.yaml
    set:
      global.registry: mirror.example.com
      storefront.version: 2.1.0
      storefront.replicas: 3
    asserts:
      - equal:
          path: spec.template.spec.containers[0].image
          value: mirror.example.com/storefront:2.1.0
      - equal:
          path: spec.replicas
          value: 3

  - it: sends the service's traffic to the pods
    asserts:
      - template: service.yaml
        equal:
          path: spec.selector
          value: &labels
            app.kubernetes.io/name: storefront
            app.kubernetes.io/instance: shop
      - template: deployment.yaml
        equal:
          path: spec.template.metadata.labels
          value: *labels

  - it: leaves the ingress class to the cluster
    template: ingress.yaml
    asserts:
      - notExists:
          path: spec.ingressClassName

  - it: names an ingress class that is set
    template: ingress.yaml
    set:
      storefront.ingressClass: nginx
    asserts:
      - equal:
          path: spec.ingressClassName
          value: nginx
