# A tag such as v0.1.0 publishes both images and the chart to the repository owner's GitHub registry.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions: {}

concurrency: release-${{ github.ref }}

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: read
    outputs:
      version: ${{ steps.names.outputs.version }}
      registry: ${{ steps.names.outputs.registry }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag names this version
        id: names
        run: |
          version=$(jq -r .version package.json)
          if [[ $GITHUB_REF_NAME != "v$version" ]]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but package.json says $version."
            exit 1
          fi
          echo "version=$version" >>"$GITHUB_OUTPUT"
          # Image names must be in lower case.
          echo "registry=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_OUTPUT"

  test:
    needs: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # The upgrade test builds the last release from the history.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
      # The tests' cluster runs a real kubelet, which needs root.
      - run: sudo env "PATH=$PATH" .ci/run

  images:
    needs: [plan, test]
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: read
      packages: write
    strategy:
      matrix:
        part: [webhook, sidecar]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: docker/setup-qemu-action@v4
      # Does `docker buildx create --use`, as Docker's default builder cannot build for two platforms.
      - uses: docker/setup-buildx-action@v4
        with:
          driver: docker-container
          use: true
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: docker/build-push-action@v7
        with:
          context: .
          file: Dockerfile.${{ matrix.part }}
          platforms: linux/amd64,linux/arm64
          push: true
          tags: ${{ needs.plan.outputs.registry }}/jobtracer-${{ matrix.part }}:${{ needs.plan.outputs.version }}
          labels: |
            org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
            org.opencontainers.image.revision=${{ github.sha }}
            org.opencontainers.image.version=${{ needs.plan.outputs.version }}

  # After the images, so that no published manifest names one that is missing.
  publish:
    needs: [plan, images]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
      packages: write
    env:
      VERSION: ${{ needs.plan.outputs.version }}
      REGISTRY: ${{ needs.plan.outputs.registry }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: azure/setup-helm@v4
        with:
          version: v4.2.0
      - name: Package the chart and the manifests
        run: |
          mkdir release
          sed -i "s#^  registry: .*#  registry: $REGISTRY#" manifests/chart/values.yaml
          helm package manifests/chart --version "$VERSION" --app-version "$VERSION" --destination release
          helm lint --strict release/*.tgz
          manifests/set-images.sh "$REGISTRY" "$VERSION"
          kubectl kustomize manifests >release/jobtracer.yaml
          kubectl kustomize manifests/self-signed >release/jobtracer-self-signed.yaml
          cp certs/self-signed.sh release/
      - name: Publish them
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm push release/*.tgz "oci://$REGISTRY/charts"
          flags=(--verify-tag --generate-notes)
          if [[ $VERSION == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" release/*
