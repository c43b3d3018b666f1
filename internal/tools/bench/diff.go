package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"meshpatch.dev/meshpatch/internal/report/labreport"
)

// benchDiff times meshpatch-lab diff on one changed policy, in a mesh and in one ten times its size, and counts its requests.
func benchDiff(meshpatch, dir string, wanted *regexp.Regexp) error {
	// A changed answer is exit 1.
	diff := []string{"sh", "-c", `"$0" diff before.yaml after.yaml -o json || [ $? -eq 1 ]`, filepath.Join(filepath.Dir(meshpatch), "meshpatch-lab")}
	heading := "\n| Work | Time | CPU | Requests | Goal |\n|---|--:|--:|--:|--:|\n"
	for _, size := range []struct{ routes, policies int }{{50, 20}, {500, 200}} {
		work := fmt.Sprintf("Lab, diff of one policy among %d routes and %d policies", size.routes, size.policies)
		each := run{work, ours, diff, "", `"kind": "newly allowed"`, 1}
		if !wanted.MatchString(each.name()) {
			continue
		}
		before := routesAndPolicies(size.routes, size.policies)
		for name, text := range map[string]string{"before.yaml": before, "after.yaml": strings.Replace(before, "[team-7]", "[team-7, guests]", 1)} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				return err
			}
		}
		measured, err := measure(dir, each)
		if err != nil {
			return err
		}
		var output bytes.Buffer
		var report labreport.Report
		if err := command(dir, diff, nil, &output, io.Discard).Run(); err != nil {
			return err
		}
		if err := json.Unmarshal(output.Bytes(), &report); err != nil {
			return err
		}
		fmt.Printf("%s| %s | %.0f ms | %.0f ms | %d | 15 s |\n", heading, work, measured[0].milliseconds, measured[0].cpuMilliseconds, len(report.Cases))
		heading = ""
	}
	return nil
}
