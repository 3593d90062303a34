# The same image as `make image`. Pass the nodes' platform, as in --platform linux/amd64: the default is the builder's.
FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# Naming the target keeps the static linking away from procedural macros.
RUN target="$(uname -m)-unknown-linux-gnu" \
    && RUSTFLAGS="-C target-feature=+crt-static" \
       cargo build --locked --release --target "$target" -p valet-controller -p valet-webhook -p valet-web -p valetctl \
    && cd "target/$target/release" \
    && install -D -t /out/usr/bin valet-controller valet-webhook valet-web valetctl

FROM scratch
COPY --from=build /out/ /
USER 65532:65532
ENV PATH=/usr/bin
CMD ["/usr/bin/valetctl"]
