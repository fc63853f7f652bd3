name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    # The test servers come from Debian 12's packages. Without an init, those that are stopped would stay as zombies.
    container:
      image: rust:1.100-bookworm
      options: --init
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-java@v6
        with:
          distribution: temurin
          java-version: 25
      - name: Install Maven
        env:
          VERSION: 3.10.3
        run: |
          curl -fsSL -o /tmp/maven.tar.gz \
            "https://repo.maven.apache.org/maven2/org/apache/maven/apache-maven/$VERSION/apache-maven-$VERSION-bin.tar.gz"
          tar -xzf /tmp/maven.tar.gz -C /opt
          echo "/opt/apache-maven-$VERSION/bin" >>"$GITHUB_PATH"
      # The scripts use it to fetch some servers, and the Python that .python-version names.
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$PWD" && .ci/run
