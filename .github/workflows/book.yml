# To publish, set the repository's Settings > Pages > Source to "GitHub Actions".
name: Test, build and publish

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
          cache: pip
          cache-dependency-path: constraints.txt
      - name: Fill in repository_url
        run: |
          sed -i "s|^repository_url:.*|repository_url: $GITHUB_SERVER_URL/$GITHUB_REPOSITORY|" _config.yml
          git update-index --assume-unchanged _config.yml # or the site would report uncommitted changes
      # The browser tests and the PDF use the Chrome and the Firefox that the runner comes with.
      - run: make lint test test-verdicts test-browser
      - run: .venv/bin/gwlib build --pdf
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html

  publish:
    if: github.ref == 'refs/heads/main' && github.event_name != 'pull_request'
    needs: build
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5

  # Colab opens notebooks only from a repository, so those with an install cell get a branch.
  colab:
    needs: publish
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          name: github-pages
          path: ${{ runner.temp }}
      - name: Replace the branch colab
        run: |
          git switch --orphan colab
          tar --extract --file "$RUNNER_TEMP/artifact.tar" --strip-components 2 ./colab
          git add -- *.ipynb
          git -c user.name="github-actions[bot]" -c user.email="github-actions[bot]@users.noreply.github.com" \
            commit --message "Publish the notebooks of $GITHUB_SHA for Colab"
          git push --force origin colab
