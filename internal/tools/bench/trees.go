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
	if wanted.MatchString("Source tree: charts") {
		if err := benchCharts(meshpatch, filepath.Join(dir, "charts")); err != nil {
			return fmt.Errorf("the tree of charts: %w", err)
		}
	}
	heading := "\n| Source tree | Applications | CPU | Ten times the applications |\n|---|--:|--:|--:|\n"
	for _, shape := range []struct {
		name  string
		files func(size int) map[string]string
		// found is the number of findings beside one for each application.
		found int
	}{
		{"One unit each", func(size int) map[string]string { return applications(size) }, 0},
		{"Every other with two overlays", func(size int) map[string]string { return applications(size, "prod", "staging") }, 0},
		{"Beside as many overlays of one gateway filter", besideGatewayOverlays, 1},
	} {
		if !wanted.MatchString("Source tree: " + shape.name) {
			continue
		}
		var cpu []float64
		for _, size := range []int{50, 500} {
			root := filepath.Join(dir, fmt.Sprint("units-", strings.ReplaceAll(shape.name, " ", "-"), "-", size))
			if err := writeFiles(root, shape.files(size)); err != nil {
				return err
			}
			measured, err := measure(root, checkRun(meshpatch, "", "filter-name-old\"", size+shape.found))
			if err != nil {
				return fmt.Errorf("%s: %w", shape.name, err)
			}
			cpu = append(cpu, measured[0].cpuMilliseconds)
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
		"printf '\\ncommonAnnotations: {changed: today}\\n' >> " + changedOverlay + "/kustomization.yaml"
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
	results, err := measureAll("Kubeflow's source tree", root, runs)
	if err != nil {
		return err
	}
	ofLoop, ofFull := results[1].milliseconds/results[0].milliseconds, results[2].milliseconds/results[1].milliseconds
	fmt.Printf("\ncheck takes %.2f of the loop's time (under 0.3%s) and %.0f MiB (under 500%s); --since takes %.2f of check's time (at most 1.5%s).\n",
		ofLoop, missed(ofLoop < 0.3), results[1].mebibytes, missed(results[1].mebibytes < 500), ofFull, missed(ofFull <= 1.5))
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

func applications(size int, overlays ...string) map[string]string {
	files := map[string]string{}
	for i := range size {
		dir := fmt.Sprint("app", i)
		files[dir+"/base/kustomization.yaml"], files[dir+"/base/app.yaml"] = "resources: [app.yaml]\n", strings.ReplaceAll(application, "#", fmt.Sprint(i))
		for _, overlay := range overlays[:len(overlays)*(i%2)] {
			files[dir+"/"+overlay+"/kustomization.yaml"] = "resources: [../base]\nlabels: [{pairs: {stage: " + overlay + "}}]\n"
		}
	}
	return files
}

const edge = `apiVersion: apps/v1
kind: Deployment
metadata: {name: edge, namespace: istio-system}
spec: {template: {metadata: {labels: {istio: edge}}, spec: {containers: [{name: istio-proxy, image: proxyv2, args: [proxy, router]}]}}}
---
apiVersion: networking.istio.io/v1beta1
kind: Gateway
metadata: {name: edge, namespace: istio-system}
spec: {selector: {istio: edge}, servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: ["*"]}]}
`

// besideGatewayOverlays gives each overlay its own value, so that no two render alike.
func besideGatewayOverlays(size int) map[string]string {
	files := applications(size)
	filter := application[strings.LastIndex(application, "apiVersion"):]
	filter = strings.NewReplacer("app#", "istio-system", "spec:", "spec:\n  workloadSelector: {labels: {istio: edge}}").Replace(filter)
	files["edge/kustomization.yaml"], files["edge/edge.yaml"] = "resources: [edge.yaml]\n", edge
	files["filter/base/kustomization.yaml"], files["filter/base/filter.yaml"] = "resources: [filter.yaml]\n", filter
	const overlay = "resources: [../base]\npatches:\n- target: {kind: EnvoyFilter}\n" +
		"  patch: '- {op: replace, path: /spec/configPatches/0/patch/value/typed_config/xff_num_trusted_hops, value: %d}'\n"
	for i := range size {
		files[fmt.Sprint("filter/site", i, "/kustomization.yaml")] = fmt.Sprintf(overlay, i+1)
	}
	return files
}

// benchCharts times check on a tree of charts, beside a loop of helm.
func benchCharts(meshpatch, root string) error {
	const charts = 40
	files := map[string]string{}
	for i := range charts {
		dir := fmt.Sprint("app", i)
		files[dir+"/Chart.yaml"], files[dir+"/values.yaml"] = "{apiVersion: v2, name: app, version: 1.0.0}\n", fmt.Sprintln("number:", i)
		files[dir+"/templates/app.yaml"] = strings.ReplaceAll(application, "#", "{{ .Values.number }} ")
	}
	if err := writeFiles(root, files); err != nil {
		return err
	}
	runs := []run{
		{tool: "helm template, for each", command: []string{"sh", "-c", `for chart in app*; do helm template "$chart"; done`}, marker: "kind: EnvoyFilter", count: charts},
		checkRun(meshpatch, "", "filter-name-old\"", charts),
	}
	runs[1].tool = "meshpatch check"
	results, err := measureAll(fmt.Sprint(charts, " charts"), root, runs)
	if err == nil {
		ofLoop := results[1].milliseconds / results[0].milliseconds
		fmt.Printf("\ncheck takes %.2f of the loop's time (at most 0.6%s).\n", ofLoop, missed(ofLoop <= 0.6))
	}
	return err
}

// measureAll prints a table with a row for each run.
func measureAll(title, root string, runs []run) ([]result, error) {
	results, err := measure(root, runs...)
	fmt.Printf("\n| %s | Time | CPU | Peak memory |\n|---|--:|--:|--:|\n", title)
	for i, measured := range results {
		fmt.Printf("| %s | %s |\n", runs[i].tool, measured)
	}
	return results, err
}

func writeFiles(root string, files map[string]string) error {
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			return err
		}
	}
	return nil
}
