ARG BUILD_IMAGE=docker.io/library/golang:1.26
# Alpine with bash. The binary needs no other file, but health checks and Testcontainers need a shell.
ARG RUNTIME_IMAGE=docker.io/library/bash:5

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN ["go", "mod", "download"]
COPY . .
ENV CGO_ENABLED=0
RUN ["go", "build", "-trimpath", "-ldflags=-s -w", "-o", "/out/klamm", "./cmd/klamm"]

FROM ${RUNTIME_IMAGE}
COPY --from=build /out/klamm /usr/local/bin/klamm
COPY internal/dialect/image /usr/local/share/klamm
RUN ["sh", "/usr/local/share/klamm/install"]
ENV KLAMM_IMAGE_ROOT=/
USER 1000:0
WORKDIR /home/klamm
VOLUME /var/lib/kafka/data
EXPOSE 9092
HEALTHCHECK --interval=2s --timeout=5s --start-period=1m CMD ["klamm", "health"]
# Testcontainers replaces the command, and expects no entry point.
ENTRYPOINT []
CMD ["/etc/kafka/docker/run"]
