# The Argo CD sidecar: one static binary, its plugin.yaml and CA roots. Argo CD brings the entry point.
# If that is linked dynamically, it needs a BASE with the C library that it was built for.
#
# `--build-context binary=FOLDER` takes the program `pattern` from that folder, and compiles nothing.
ARG BASE=scratch

FROM docker.io/library/rust:1.95-bookworm AS build
RUN rustup component add llvm-tools
WORKDIR /source
COPY . .
RUN .ci/build-dist

FROM scratch AS binary
COPY --from=build /source/target/dist/pattern /pattern

FROM docker.io/library/buildpack-deps:bookworm-curl AS files
COPY --from=binary /pattern /pattern
RUN chmod 755 /pattern && /pattern cmp install --for plugin > /plugin.yaml
RUN mkdir -p /writable/tmp && chmod 1777 /writable/tmp

FROM ${BASE}
# Each file is copied by itself. Copying a whole tree fails where one of its folders is a link in BASE, as
# /etc/ssl/certs is in Red Hat's images.
COPY --from=files /writable/ /
COPY --from=files /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=files /plugin.yaml /home/argocd/cmp-server/config/
COPY --from=files /pattern /usr/local/bin/
ENV PATH=/usr/local/bin
# Argo CD's own user, who must be able to open the plugin's socket.
USER 999
ENTRYPOINT ["pattern"]
