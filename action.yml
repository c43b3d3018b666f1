name: meshpatch check
description: Check the kustomizations, Helm charts and manifests of a repository for what would break on Istio.
inputs:
  path:
    description: The directory to check.
    default: .
  istio:
    description: The Istio version, or a range such as 1.22-latest. Empty means that of the istiod or of .meshpatch.yaml.
    default: ""
  since:
    description: Report only the findings that are new since this Git ref. The checkout needs its history.
    default: ""
  cluster:
    description: Check only the cluster of this name.
    default: ""
  download:
    description: '"true" fetches remote charts and bases, with the credentials that the job has given helm and git.'
    default: "false"
  only:
    description: Topics or finding codes to report, with commas between them.
    default: ""
  exclude:
    description: Globs to leave out, one on each line.
    default: ""
  strict:
    description: '"true" makes warnings fail the step.'
    default: "false"
  sarif-file:
    description: Also write SARIF to this file, for code scanning.
    default: ""
  lab:
    description: '"true" runs meshpatch-lab check, which adds what Istio''s own code and Envoy say. It takes minutes to build.'
    default: "false"
  diff:
    description: '"true" adds to the summary which requests get another answer since the ref of since, by meshpatch-lab diff. They do not fail the step.'
    default: "false"
  envoy:
    description: The path of the lab's Envoy. Empty means envoy on PATH.
    default: ""
runs:
  using: composite
  steps:
    - uses: actions/setup-go@v5
      with:
        go-version: "1.26"
        cache: false
    - name: Build meshpatch
      shell: bash
      run: CGO_ENABLED=0 go -C "$GITHUB_ACTION_PATH" build -o "$RUNNER_TEMP/meshpatch-bin/" ./cmd/meshpatch
    - name: Build meshpatch-lab
      if: inputs.lab == 'true' || inputs.diff == 'true'
      shell: bash
      run: CGO_ENABLED=0 go -C "$GITHUB_ACTION_PATH/lab" build -o "$RUNNER_TEMP/meshpatch-bin/" ./cmd/meshpatch-lab
    - name: Who gets in now
      if: inputs.diff == 'true'
      shell: bash
      env:
        DIFF_PATH: ${{ inputs.path }}
        DIFF_SINCE: ${{ inputs.since }}
        DIFF_CLUSTER: ${{ inputs.cluster }}
        DIFF_DOWNLOAD: ${{ inputs.download }}
        DIFF_EXCLUDE: ${{ inputs.exclude }}
        DIFF_ENVOY: ${{ inputs.envoy }}
      run: |
        PATH="$RUNNER_TEMP/meshpatch-bin:$PATH"
        diff=(meshpatch-lab diff --filename="$DIFF_PATH" --since="${DIFF_SINCE:?the input diff needs the input since}" --envoy="$DIFF_ENVOY")
        diff+=(--cluster="$DIFF_CLUSTER" --download="$DIFF_DOWNLOAD")
        while IFS= read -r glob; do
          if [ -n "$glob" ]; then diff+=(--exclude="$glob"); fi
        done <<< "$DIFF_EXCLUDE"
        # Exit 1 is a change in access, which may be what the pull request is for.
        "${diff[@]}" --output=markdown >> "$GITHUB_STEP_SUMMARY" || [ $? -eq 1 ]
    - name: Check
      shell: bash
      # The inputs reach the script as variables, so that none is read as shell.
      env:
        CHECK_PATH: ${{ inputs.path }}
        CHECK_ISTIO: ${{ inputs.istio }}
        CHECK_SINCE: ${{ inputs.since }}
        CHECK_CLUSTER: ${{ inputs.cluster }}
        CHECK_DOWNLOAD: ${{ inputs.download }}
        CHECK_ONLY: ${{ inputs.only }}
        CHECK_EXCLUDE: ${{ inputs.exclude }}
        CHECK_STRICT: ${{ inputs.strict }}
        CHECK_SARIF: ${{ inputs.sarif-file }}
        CHECK_LAB: ${{ inputs.lab }}
        CHECK_ENVOY: ${{ inputs.envoy }}
      run: |
        PATH="$RUNNER_TEMP/meshpatch-bin:$PATH"
        check=(meshpatch check --filename="$CHECK_PATH" --istio="$CHECK_ISTIO" --since="$CHECK_SINCE" --only="$CHECK_ONLY" --strict="$CHECK_STRICT")
        if [ "$CHECK_LAB" = true ]; then check=(meshpatch-lab "${check[@]:1}" --envoy="$CHECK_ENVOY"); fi
        check+=(--cluster="$CHECK_CLUSTER" --download="$CHECK_DOWNLOAD")
        while IFS= read -r glob; do
          if [ -n "$glob" ]; then check+=(--exclude="$glob"); fi
        done <<< "$CHECK_EXCLUDE"
        # The last command repeats any failure, and gives the exit code. It prints errors first, as GitHub shows ten annotations of a level.
        "${check[@]}" --results=markdown --results-file="$GITHUB_STEP_SUMMARY" 2> /dev/null || true
        if [ -n "$CHECK_SARIF" ]; then "${check[@]}" --results=sarif --results-file="$CHECK_SARIF" 2> /dev/null || true; fi
        "${check[@]}" --results=github
