name: tcsim
description: Installs tcsim, and runs a command on a simulated NVIDIA GPU.
branding:
  icon: cpu
  color: green
inputs:
  run:
    description: The commands to run, in bash. Without them, the action only installs tcsim.
    default: ""
  arch:
    description: The chip, such as sm_90a. With it, the commands run under `tcsim exec`.
    default: ""
  report:
    description: Where `tcsim exec` writes its findings as JSON.
    default: tcsim-report.json
  allow:
    description: Rules to accept, one on each line, as `--allow` takes them.
    default: ""
  deny:
    description: Rules whose findings are errors, one on each line, as `--deny` takes them.
    default: ""
  warnings:
    description: brief, full, off or error.
    default: ""
  settings:
    description: The settings file. By default, the nearest tcsim.toml or pyproject.toml.
    default: ""
  baseline:
    description: The file of known findings, which pass.
    default: ""
  update-baseline:
    description: With 'true', this run's findings are written to the baseline.
    default: "false"
  sarif:
    description: Where `tcsim exec` writes its findings as SARIF.
    default: ""
  junit:
    description: Where `tcsim exec` writes a JUnit case for each kernel.
    default: ""
  python-version:
    description: The Python to set up and install into, or '' for the job's own.
    default: "3.12"
  wheel:
    description: A wheel's path or URL. By default, that of this action's release.
    default: ""
runs:
  using: composite
  steps:
    - name: Choose the wheel
      id: choose
      shell: bash
      env:
        WHEEL: ${{ inputs.wheel }}
        REPOSITORY: ${{ github.action_repository }}
      run: |
        version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$GITHUB_ACTION_PATH/pyproject.toml")
        release=$GITHUB_SERVER_URL/$REPOSITORY/releases/download/v$version
        echo "wheel=${WHEEL:-$release/tcsim-$version-cp310-abi3-manylinux_2_34_x86_64.whl}" >> "$GITHUB_OUTPUT"
    - uses: actions/setup-python@v5
      if: inputs.python-version != ''
      with:
        python-version: ${{ inputs.python-version }}
    - name: Install tcsim
      shell: bash
      env:
        WHEEL: ${{ steps.choose.outputs.wheel }}
      run: python3 -m pip install --quiet "$WHEEL"
    - name: Run
      if: inputs.run != ''
      shell: bash
      env:
        COMMANDS: ${{ inputs.run }}
        CHIP: ${{ inputs.arch }}
        REPORT: ${{ inputs.report }}
        TCSIM_ALLOW: ${{ inputs.allow }}
        TCSIM_DENY: ${{ inputs.deny }}
        TCSIM_WARNINGS: ${{ inputs.warnings }}
        TCSIM_SETTINGS: ${{ inputs.settings }}
        TCSIM_BASELINE: ${{ inputs.baseline }}
        TCSIM_UPDATE_BASELINE: ${{ inputs.update-baseline }}
        TCSIM_SARIF: ${{ inputs.sarif }}
        TCSIM_JUNIT: ${{ inputs.junit }}
      run: |
        flags=()
        for name in allow deny warnings settings baseline sarif junit; do
          input=TCSIM_${name^^}
          while read -r value; do
            if [ -n "$value" ]; then flags+=("--$name=$value"); fi
          done <<< "${!input}"
        done
        if [ "$TCSIM_UPDATE_BASELINE" = true ]; then flags+=(--update-baseline); fi
        under=()
        if [ -n "$CHIP" ]; then
          under=(tcsim exec --arch "$CHIP" --report "$REPORT" "${flags[@]}" --)
        elif [ ${#flags[@]} != 0 ]; then
          echo "::error::${flags[0]%%=*} is a flag of tcsim exec, so it needs the input arch"
          exit 2
        fi
        "${under[@]}" bash -e -o pipefail -c "$COMMANDS"
