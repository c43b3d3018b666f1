package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/source/render"
)

const changedOverlay = "apps/profiles/upstream/overlays/kubeflow"

// benchTrees times check on Kubeflow's source tree, and on generated trees of many units.
func benchTrees(meshpatch, corpus, dir string, wanted *regexp.Regexp) error {
	if wanted.MatchString("Source tree: Kubeflow") {
		if err := benchKubeflowTree(meshpatch, corpus, filepath.Join(dir, "kubeflow-tree")); err != nil {
			return fmt.Errorf("the tree of Kubeflow: %w", err)
		}
	}
	heading := "\n| Source tree | Applications | CPU | Ten times the applications |\n|---|--:|--:|--:|\n"
	for _, shape := range []struct {
		name     string
		overlays []string
	}{{"One unit each", nil}, {"Every other with two overlays", []string{"prod", "staging"}}} {
		if !wanted.MatchString("Source tree: " + shape.name) {
			continue
		}
		var cpu []float64
		for _, size := range []int{50, 500} {
			root := filepath.Join(dir, fmt.Sprint("units-", len(shape.overlays), "-", size))
			if err := writeApplications(root, size, shape.overlays); err != nil {
				return err
			}
			measured, err := checkRun(meshpatch, "", "filter-name-old\"", size).measure(root)
			if err != nil {
				return fmt.Errorf("%s: %w", shape.name, err)
			}
			cpu = append(cpu, measured.cpuMilliseconds)
		}
		fmt.Printf("%s| %s | 50 and 500 | %.0f and %.0f ms | %.1fx%s |\n", heading, shape.name, cpu[0], cpu[1], cpu[1]/cpu[0], missed(cpu[1] <= mostGrowth*cpu[0]))
		heading = ""
	}
	return nil
}

func missed(met bool) string { return map[bool]string{false: ", missed"}[met] }

// checkRun takes exit code 1, which the findings give, for success.
func checkRun(meshpatch, flags, marker string, count int) run {
	script := `"$0" check --istio 1.16-1.31 --results json --results-file - ` + flags + ` . || test $? = 1`
	return run{command: []string{"sh", "-c", script, meshpatch}, marker: marker, count: count}
}

func benchKubeflowTree(meshpatch, corpus, root string) error {
	if err := os.CopyFS(root, os.DirFS(filepath.Join(corpus, "trees", "kubeflow-v1.7.0"))); err != nil {
		return err
	}
	var errs bytes.Buffer
	const commit = "git init -q && git add . && git -c user.name=bench -c user.email=bench@example.com commit -qm tree && " +
		"printf '\\n# changed\\n' >> " + changedOverlay + "/kustomization.yaml"
	if err := command(root, []string{"sh", "-c", commit}, nil, &errs, &errs).Run(); err != nil {
		return fmt.Errorf("%w: %s", err, &errs)
	}
	units, err := topKustomizations(root)
	if err != nil {
		return err
	}
	loop := append([]string{"sh", "-c", `for unit; do kustomize build "$unit" || true; done`, "sh"}, units...)
	runs := []run{
		{tool: fmt.Sprintf("kustomize build, %d times", len(units)), command: loop, marker: "  name: authn-filter\n", count: 1},
		checkRun(meshpatch, "", "common/oidc-authservice/base/envoy-filter.yaml", 2), // its old name, and the API that can take its place
		checkRun(meshpatch, "--since HEAD", "common/", 0),
	}
	runs[1].tool, runs[2].tool = "meshpatch check", "meshpatch check --since, one changed overlay"
	var results []result
	fmt.Println("\n| Kubeflow's source tree | Time | CPU | Peak memory |\n|---|--:|--:|--:|")
	for _, r := range runs {
		measured, err := r.measure(root)
		if err != nil {
			return fmt.Errorf("%s: %w", r.tool, err)
		}
		results = append(results, measured)
		fmt.Printf("| %s | %.0f ms | %.0f ms | %.0f MiB |\n", r.tool, measured.milliseconds, measured.cpuMilliseconds, measured.mebibytes)
	}
	ofLoop, ofFull := results[1].milliseconds/results[0].milliseconds, results[2].milliseconds/results[1].milliseconds
	fmt.Printf("\ncheck takes %.2f of the loop's time (at most 0.5%s) and %.0f MiB (under 500%s); --since takes %.2f of check's time (at most 0.2%s).\n",
		ofLoop, missed(ofLoop <= 0.5), results[1].mebibytes, missed(results[1].mebibytes < 500), ofFull, missed(ofFull <= 0.2))
	return nil
}

// topKustomizations returns the directories of the kustomizations that no other includes.
func topKustomizations(root string) ([]string, error) {
	disk := render.Disk{MaxBytes: 1 << 30}
	root, err := disk.Resolve(root)
	layout, included := render.NewLayout(disk), map[string]bool{}
	var dirs []string
	err = errors.Join(err, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if k, _ := layout.At(path); k != nil && !k.IsComponent() {
			dirs = append(dirs, path)
			for _, base := range k.Closure()[1:] {
				included[base.Dir()] = true
			}
		}
		return nil
	}))
	return slices.DeleteFunc(dirs, func(dir string) bool { return included[dir] }), err
}

const application = `apiVersion: apps/v1
kind: Deployment
metadata: {name: app, namespace: app#}
spec: {template: {metadata: {labels: {app: app#}}, spec: {containers: [{name: app, image: app}]}}}
---
apiVersion: v1
kind: Service
metadata: {name: app, namespace: app#}
spec: {selector: {app: app#}, ports: [{name: http, port: 80}]}
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: hops, namespace: app#}
spec:
  configPatches:
  - applyTo: NETWORK_FILTER
    match: {listener: {filterChain: {filter: {name: envoy.http_connection_manager}}}}
    patch:
      operation: MERGE
      value:
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          xff_num_trusted_hops: 1
`

func writeApplications(root string, size int, overlays []string) error {
	files := map[string]string{}
	for i := range size {
		dir := fmt.Sprint("app", i)
		files[dir+"/base/kustomization.yaml"], files[dir+"/base/app.yaml"] = "resources: [app.yaml]\n", strings.ReplaceAll(application, "#", fmt.Sprint(i))
		for _, overlay := range overlays[:len(overlays)*(i%2)] {
			files[dir+"/"+overlay+"/kustomization.yaml"] = "resources: [../base]\nlabels: [{pairs: {stage: " + overlay + "}}]\n"
		}
	}
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			return err
		}
	}
	return nil
}
