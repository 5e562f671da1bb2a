# The Argo CD sidecar: one static binary, its plugin.yaml and CA roots. Argo CD brings the entry point.
# If that is linked dynamically, it needs a BASE with the C library that it was built for.
ARG BASE=scratch

FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN .ci/build-dist && install -D target/dist/pattern /image/usr/local/bin/pattern
RUN install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && install -d /image/home/argocd/cmp-server/config \
 && install -d -m 1777 /image/tmp \
 && /image/usr/local/bin/pattern cmp install --for plugin > /image/home/argocd/cmp-server/config/plugin.yaml

FROM ${BASE}
COPY --from=build /image/ /
ENV PATH=/usr/local/bin
# Argo CD's own user, who must be able to open the plugin's socket.
USER 999
ENTRYPOINT ["pattern"]
