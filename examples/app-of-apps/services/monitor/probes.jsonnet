local objects = import 'objects.libsonnet';

function(targets) [
  objects.configMap('probe-' + target, { url: 'http://%s/healthz' % target })
  for target in targets
]
