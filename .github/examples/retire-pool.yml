# Copy this to .github/workflows, and point `uses` at your copy of Ebbtide's repository: OWNER/REPOSITORY@REF.
name: Retire a pool

on:
  workflow_dispatch:
    inputs:
      pool:
        description: The pool to drain
        required: true

permissions:
  id-token: write

jobs:
  drain:
    runs-on: ubuntu-24.04
    steps:
      - id: drain
        uses: ./
        with:
          url: ${{ vars.EBBTIDE_URL }}
          selector: pool=${{ inputs.pool }}
          request: '{"max_parallel": "25%"}'
      - run: echo "Drain $DRAIN has emptied the pool"
        env:
          DRAIN: ${{ steps.drain.outputs.id }}
