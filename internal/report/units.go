package report

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
)

// namedUnits is how many units a line of text lists.
const namedUnits = 4

func some(names []string) string {
	if len(names) <= namedUnits+1 {
		return strings.Join(names, ", ")
	}
	return lists.Abridge(names, namedUnits)
}

// lineUnknown reports whether a finding on a rendered resource could be traced only to a file.
func lineUnknown(f *fn.Finding) bool {
	return f.Resource != nil && f.Line > 0 && f.Origin().Line == 0
}

// scope returns the end of a message: which change of Istio's causes the fault, which units have it, and whether its line is unknown.
// A plain manifest is its own unit, and the message of a refused edit names the units itself.
func scope(f *fn.Finding) string {
	var lines string
	if f.IstioChange != "" && f.Topic == fn.Upgrade {
		lines = " (change " + f.IstioChange + ")"
	}
	rendered := f.Resource != nil && f.Resource.Source().Tracer != nil
	if len(f.Units) > 0 && !slices.Equal(f.Units, []string{"."}) && (rendered || f.Rule == fn.UnitSkipped || f.Rule == fn.Unrendered && len(f.Units) > 1) {
		lines += "\nIn: " + some(f.Units)
	}
	if lineUnknown(f) {
		lines += "\nThe line is not known, because rendering produced it."
	}
	return lines
}
