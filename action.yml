name: mcpreel
description: Gate pull requests on an MCP server's snapshot and recordings, or run any mcpreel command.
branding:
  icon: film
  color: purple

inputs:
  command:
    description: >-
      An mcpreel command, such as `test`. The default is the whole gate: the snapshot is current, nothing breaks
      against the base branch, and the recordings pass.
    default: ""
  args:
    description: More arguments, such as `-- node server.js`. Quotes group words; no shell reads them.
    default: ""
  snapshot:
    description: The gate's snapshot, unless mcpreel.yaml names it.
    default: ""
  recordings:
    description: The gate's recordings.
    default: recordings
  base:
    description: The branch that the gate compares with.
    default: ${{ github.base_ref }}
  working-directory:
    description: Where to run.
    default: .
  version:
    description: The release to download. Without one, it is the action's own, or else a cached build of the action's source.
    default: ""
  comment:
    description: Keep one comment on the pull request up to date. It needs write access to pull requests.
    default: "true"
  upload-sarif:
    description: Upload the findings to code scanning. It needs write access to security events.
    default: "false"
  fail:
    description: Fail the step if mcpreel does.
    default: "true"
  token:
    description: The token for the comment.
    default: ${{ github.token }}

outputs:
  exit-code:
    description: The highest exit code of the commands that ran.
    value: ${{ steps.run.outputs.exit-code }}
  report:
    description: The path of the Markdown report.
    value: ${{ steps.run.outputs.report }}
  sarif:
    description: The folder of SARIF files, if any were written.
    value: ${{ steps.run.outputs.sarif }}

runs:
  using: composite
  steps:
    - id: download
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/install.sh" download'
      env:
        VERSION: ${{ inputs.version || github.action_ref }}
        INPUT_VERSION: ${{ inputs.version }}
        REPOSITORY: ${{ github.action_repository }}

    - if: steps.download.outputs.cache-key != ''
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/mcpreel/bin
        key: ${{ steps.download.outputs.cache-key }}

    - if: steps.download.outputs.cache-key != ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/install.sh" build'

    - id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: '"$GITHUB_ACTION_PATH/action/run.sh"'
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_SNAPSHOT: ${{ inputs.snapshot }}
        INPUT_RECORDINGS: ${{ inputs.recordings }}
        INPUT_BASE: ${{ inputs.base }}

    # A step of its own, so that the server under test never has the token.
    - if: inputs.comment == 'true' && github.event.pull_request.number
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/comment.sh"'
      env:
        TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        REPORT: ${{ steps.run.outputs.report }}
        TOPIC: ${{ github.workflow }} ${{ github.job }} ${{ inputs.working-directory }} ${{ inputs.command }}

    - if: inputs.upload-sarif == 'true' && steps.run.outputs.sarif != ''
      uses: github/codeql-action/upload-sarif@v4
      continue-on-error: ${{ github.event.pull_request.head.repo.fork == true }}
      with:
        sarif_file: ${{ steps.run.outputs.sarif }}

    - if: inputs.fail == 'true'
      shell: bash
      run: exit "$CODE"
      env:
        CODE: ${{ steps.run.outputs.exit-code }}
