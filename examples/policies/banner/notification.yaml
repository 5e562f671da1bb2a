apiVersion: console.openshift.io/v1
kind: ConsoleNotification
metadata:
  name: environment
spec:
  text: Development
  location: BannerTop
