# A tag such as v0.1.0 publishes the image and the chart to the repository's packages, and valetctl
# to its releases, once every check has passed.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    env:
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - run: sudo --preserve-env=RUSTUP_TOOLCHAIN env "PATH=$PATH" "HOME=$HOME" .ci/run

  build:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    env:
      ARCH: ${{ matrix.arch }}
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag is the version
        run: scripts/check-version.sh "$GITHUB_REF_NAME"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: make image
      - name: Check the image's size
        run: test "$(wc -c <dist/valet.tar)" -lt 25000000
      - name: Pack
        run: |
          mv dist/valet.tar "dist/valet-image-$ARCH.tar"
          tar -czf "dist/valetctl-linux-$ARCH.tar.gz" LICENSE -C target/*-linux-gnu/release valetctl
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: dist/

  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Push the image
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}"
          buildah login --username "$GITHUB_ACTOR" --password-stdin ghcr.io <<<"$GH_TOKEN"
          buildah manifest create valet
          for archive in dist/valet-image-*.tar; do
            buildah manifest add valet "oci-archive:$archive"
          done
          buildah manifest push --all valet "docker://$image"
      - name: Push the chart, pointing at that image
        run: |
          helm="$(scripts/tools.sh helm)/helm"
          sed -i "/# The chart of a release/d; s|localhost/valet|ghcr.io/${GITHUB_REPOSITORY,,}|" charts/valet/values.yaml
          "$helm" package charts/valet --destination dist
          "$helm" registry login --username "$GITHUB_ACTOR" --password-stdin ghcr.io <<<"$GH_TOKEN"
          "$helm" push dist/valet-*.tgz "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
      - name: Publish the release
        run: |
          (cd dist && sha256sum -- * >../SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/* SHA256SUMS
