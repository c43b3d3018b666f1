//go:build corpus

package main

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/table"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

// The table is made from the first release of each minor, and these later ones have the same CRDs.
func TestCorpusTheTableOfCRDsAgreesWithInstalls(t *testing.T) {
	committed, err := table.Parse(read(t, generators["crds"].path))
	if err != nil {
		t.Fatal(err)
	}
	for _, release := range []string{"1.14.6", "1.22.8", "1.30.3"} {
		minor, _ := istio.ParseMinor(release)
		installed := &table.Table{Newest: minor, Subjects: map[string][]table.Row{}}
		for _, document := range documentBreak.Split(fntest.Corpus(t, "istio/istio-"+release+".yaml"), -1) {
			if strings.Contains(document, "\nkind: CustomResourceDefinition") && !strings.Contains(document, "install.istio.io") {
				if err := recordDefinitions(installed, document); err != nil {
					t.Fatal(err)
				}
			}
		}
		ours := &table.Table{Newest: minor, Subjects: map[string][]table.Row{}}
		for kind, rows := range committed.Subjects {
			for _, row := range rows {
				if row.Minors.Has(minor) {
					ours.Add(kind, row.Item, row.Fact)
				}
			}
		}
		if len(ours.Subjects) < 10 || ours.String() != installed.String() {
			t.Errorf("the table's rows for %s are not the CRDs of %s", minor, release)
		}
	}
}
