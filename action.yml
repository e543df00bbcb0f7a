name: Ebbtide drain
description: Asks an Ebbtide server to drain nodes, follows the drain, and fails unless they can then be switched off.

inputs:
  url:
    description: The Ebbtide server.
    required: true
  nodes:
    description: Node names, separated by spaces, commas or lines.
  selector:
    description: A label selector, in place of nodes.
  reason:
    description: For the history.
    default: ${{ github.server_url }}/${{ github.repository }}/actions/runs/${{ github.run_id }}
  request:
    description: Further fields of the request, as a JSON object.
  token:
    description: An API token. Without one, the job's OIDC token is used, which needs the permission id-token write.
  audience:
    description: The audience of the OIDC token.
    default: ebbtide
  cancel-with-job:
    description: Whether cancelling the job cancels the drain. Otherwise it goes on, and a re-run follows it.
    default: "false"

outputs:
  id:
    description: The drain's id.
    value: ${{ steps.drain.outputs.id }}
  state:
    description: How it ended, as done, failed or cancelled.
    value: ${{ steps.drain.outputs.state }}

runs:
  using: composite
  steps:
    - id: drain
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/.github/action/drain.sh" drain
      env:
        EBBTIDE_URL: ${{ inputs.url }}
        EBBTIDE_TOKEN: ${{ inputs.token }}
        AUDIENCE: ${{ inputs.audience }}
        NODES: ${{ inputs.nodes }}
        SELECTOR: ${{ inputs.selector }}
        REASON: ${{ inputs.reason }}
        REQUEST: ${{ inputs.request }}
    - if: cancelled() && inputs.cancel-with-job == 'true' && steps.drain.outputs.id
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/.github/action/drain.sh" cancel
      env:
        EBBTIDE_URL: ${{ inputs.url }}
        EBBTIDE_TOKEN: ${{ inputs.token }}
        AUDIENCE: ${{ inputs.audience }}
        DRAIN: ${{ steps.drain.outputs.id }}
