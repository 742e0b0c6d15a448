FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /ferry ./cmd/ferry

# Alpine has the shell that --password-command needs, and wget for health checks.
FROM alpine:3.22
COPY --from=build /ferry /usr/local/bin/ferry
USER 65534:65534
EXPOSE 8080
ENTRYPOINT ["ferry"]
# An address other than loopback needs a login: set FERRY_TOKEN.
CMD ["serve", "--listen", ":8080"]
