suite: the site's settings
tests:
  - it: writes each feature as a variable
    set:
      site.features.offlineCheckout: true
    asserts:
      - isSubset:
          path: data
          content:
            FEATURE_OFFLINE_CHECKOUT: "true"
            FEATURE_REPORTS: "false"

  - it: keeps a name that looks like a number a string
    set:
      site.name: "0123"
    asserts:
      - equal:
          path: data.SITE
          value: "0123"
