# Builds every platform of npm/, loads each binary on its own platform, and packs the tarballs.
# A tag such as v1.2.3 also drafts a GitHub release that holds them, ready for `npm publish <tarball>`.
name: Release

on:
  push:
    tags: ['v*']
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        # `image` is where a Linux binary must load. Debian 10 (buster) has glibc 2.28.
        include:
          - target: x86_64-unknown-linux-gnu
            runner: ubuntu-24.04
            image: node:20-buster-slim
          - target: aarch64-unknown-linux-gnu
            runner: ubuntu-24.04-arm
            image: node:20-buster-slim
          - target: x86_64-unknown-linux-musl
            runner: ubuntu-24.04
            image: node:20-alpine
          - target: aarch64-unknown-linux-musl
            runner: ubuntu-24.04-arm
            image: node:20-alpine
          - target: x86_64-apple-darwin
            runner: macos-15-intel
          - target: aarch64-apple-darwin
            runner: macos-15
          - target: x86_64-pc-windows-msvc
            runner: windows-2025
    env:
      TARGET: ${{ matrix.target }}
      IMAGE: ${{ matrix.image }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: rustup target add "$TARGET"
      - run: npm ci --ignore-scripts

      - name: Build for Linux
        if: runner.os == 'Linux'
        run: |
          python3 -m venv "$RUNNER_TEMP/zig"
          source "$RUNNER_TEMP/zig/bin/activate"
          pip install cargo-zigbuild==0.24.1 ziglang==0.17.1
          npm run build -- --zig --target "$TARGET"
          docker run --rm --volume "$PWD:/package:ro" "$IMAGE" node /package/dist/cli.js --help

      - name: Build for macOS or Windows
        if: runner.os != 'Linux'
        run: |
          npm run build -- --target "$TARGET"
          node dist/cli.js --help

      - uses: actions/upload-artifact@v4
        with:
          name: binary-${{ matrix.target }}
          path: digiforce-queue.*.node
          if-no-files-found: error

  pack:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: actions/download-artifact@v5
        with:
          pattern: binary-*
          merge-multiple: true
      - run: npm ci --ignore-scripts

      - name: Test the released Linux binary
        run: npm test -- api options
        env:
          DIGIFORCE_QUEUE_SKIP_BUILD: '1'

      - run: node scripts/pack-release.mjs
      - uses: actions/upload-artifact@v4
        with:
          name: tarballs
          path: .cache/release/*.tgz
          include-hidden-files: true
          if-no-files-found: error

      - name: Draft the release
        if: github.ref_type == 'tag'
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          version=$(node -p 'require("./package.json").version')
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "The tag is $GITHUB_REF_NAME, but package.json says $version."
            exit 1
          fi
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes .cache/release/*.tgz
