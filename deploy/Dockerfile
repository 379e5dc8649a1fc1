# From the repository's root: docker build -f deploy/Dockerfile -t doorsill .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /source
COPY go.mod go.sum ./
RUN go mod download
# This includes .git, from which Go takes the version.
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /doorsill ./cmd/doorsill

FROM debian:13-slim
# git and ssh are for the git connector, and curl for health checks.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl git openssh-client \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 7411 --user-group --home-dir /var/lib/doorsill doorsill \
 && install -d -o doorsill -g doorsill -m 0700 /var/lib/doorsill /var/lib/doorsill-keys
COPY --from=build /doorsill /usr/local/bin/doorsill
COPY LICENSE /usr/share/doc/doorsill/
USER 7411:7411
WORKDIR /etc/doorsill
ENV DOORSILL_DATA=/var/lib/doorsill
VOLUME /var/lib/doorsill
EXPOSE 7411 7412 7413
ENTRYPOINT ["doorsill"]
CMD ["serve", "--agent-addr=:7411", "--worker-addr=:7412", "--operator-addr=:7413"]
