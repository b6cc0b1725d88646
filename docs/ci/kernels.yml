# Copy this to .github/workflows/. Both jobs expect tl-analyze on PATH: see Tilewright's docs/installing.md.
name: kernels
on: pull_request

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v4
      # Install Tilewright here, with NVRTC for spills and registers.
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
      - run: tl-analyze speed . --against HEAD^ --threshold 3 --markdown speed.md
      - if: ${{ !cancelled() && hashFiles('speed.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          cat speed.md >> "$GITHUB_STEP_SUMMARY"
          gh pr comment "$NUMBER" --body-file speed.md --edit-last --create-if-none
