# Copy this to .github/workflows/, and set the repository's variable TILEWRIGHT_WHEEL to the URL of a wheel that you
# have built: see docs/installing.md. The extra brings NVRTC, for spills and registers, and CUPTI.
name: kernels
on: pull_request

permissions:
  contents: read

env:
  WHEEL: ${{ vars.TILEWRIGHT_WHEEL }}

jobs:
  check:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "tilewright[cuda13] @ $WHEEL"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/tilewright
          key: tilewright-${{ github.sha }}
          restore-keys: tilewright-
      - run: tl-analyze check . --format github --sarif tilewright.sarif
      - if: ${{ !cancelled() && hashFiles('tilewright.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@v3
        with:
          sarif_file: tilewright.sarif

  speed:
    needs: check
    # A machine of your own should not run the kernels of strangers.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, gpu]
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
        with:
          # The checkout is a merge, whose first parent is the base branch.
          fetch-depth: 2
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "tilewright[cuda13] @ $WHEEL"
      - run: tl-analyze speed . --against HEAD^ --threshold 3 --markdown speed.md
      - if: ${{ !cancelled() && hashFiles('speed.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          cat speed.md >> "$GITHUB_STEP_SUMMARY"
          gh pr comment "$NUMBER" --body-file speed.md --edit-last --create-if-none
