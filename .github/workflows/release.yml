# On a tag such as v0.1.0: the images on ghcr.io, the .deb files in a release, and the branch `add-on`.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  version:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: The tag is the version of the crate and of the add-on
        run: |
          grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
          grep -Fx "version: \"${GITHUB_REF_NAME#v}\"" config.yaml

  package:
    needs: version
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container:
      image: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: cargo build --locked --release
      - run: packaging/build-deb
      - uses: actions/upload-artifact@v4
        with:
          name: deb-${{ matrix.runner }}
          path: target/debian/*.deb
          if-no-files-found: error

  image:
    needs: version
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, arch: amd64 }
          - { runner: ubuntu-24.04-arm, arch: aarch64 }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      ARCH: ${{ matrix.arch }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - name: Build and push this processor's images
        run: |
          name=ghcr.io/${GITHUB_REPOSITORY,,} version=${GITHUB_REF_NAME#v}
          source=org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY
          docker build --label "$source" --tag "$name:$version-$ARCH" .
          docker build --label "$source" --tag "$name-add-on-$ARCH:$version" --build-arg BUILD_ARCH="$ARCH" \
            --label io.hass.type=app --label io.hass.arch="$ARCH" --label io.hass.version="$version" .
          docker run --rm "$name:$version-$ARCH" demo --once
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$name:$version-$ARCH"
          docker push "$name-add-on-$ARCH:$version"

  publish:
    needs: [package, image]
    runs-on: ubuntu-latest
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: deb-*
          path: ${{ runner.temp }}/packages
          merge-multiple: true
      - name: Join the processors' images under one name
        run: |
          name=ghcr.io/${GITHUB_REPOSITORY,,} version=${GITHUB_REF_NAME#v}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$name:$version" --tag "$name:latest" \
            "$name:$version-amd64" "$name:$version-aarch64"
      - name: Release the packages
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes "$RUNNER_TEMP"/packages/*.deb
      - name: Point the add-on at its images, now that they exist
        run: |
          if git fetch origin add-on:add-on; then git switch add-on; else git switch --orphan add-on; fi
          git checkout "$GITHUB_SHA" -- config.yaml repository.yaml CHANGELOG.md
          manual=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_SHA/docs
          git show "$GITHUB_SHA:docs/add-on.md" | sed -E "s|\]\(([a-z-]+\.md)|]($manual/\1|g" >DOCS.md
          echo "image: ghcr.io/${GITHUB_REPOSITORY,,}-add-on-{arch}" >>config.yaml
          git add config.yaml DOCS.md
          git -c user.name="$GITHUB_ACTOR" -c user.email="$GITHUB_ACTOR@users.noreply.github.com" \
            commit --message "Release the add-on $GITHUB_REF_NAME"
          git push origin add-on
