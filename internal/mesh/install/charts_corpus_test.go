//go:build corpus

package install_test

import (
	"fmt"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/testing/installtest"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func TestCorpusValuesAnswerAsTheirRenderedOutput(t *testing.T) {
	for name, oldest := range map[string]int{"default": 17, "revision": 17, "ambient": 22} {
		releases, err := manifest.ParseText(fntest.Corpus(t, "installs/values/"+name+".yaml"))
		if err != nil {
			t.Fatal(err)
		}
		for minor := oldest; minor <= 31; minor++ {
			version := fmt.Sprintf("1.%d.0", minor)
			if minor == 31 {
				version += "-rc.0"
			}
			t.Run(version+"-"+name, func(t *testing.T) {
				var charts []*install.Chart
				for _, r := range node.Items(releases) {
					charts = append(charts, installtest.Chart(t, settings.Chart(node.Text(r, "chart")),
						version, node.Text(r, "release"), node.Text(r, "namespace"), node.JSON(node.Get(r, "values"))))
				}
				installtest.Compare(t, charts, fntest.Corpus(t, "installs/rendered/"+version+"-"+name+".yaml"))
			})
		}
	}
}
