package engine

import (
	"fmt"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
)

// fold makes one warning of many that call for one decision: units that were not rendered whole and have one remedy,
// and one kind of drift, which one run repairs everywhere. A code or a topic that the user asked for is listed in full.
func fold(findings fn.Findings, only []string) fn.Findings {
	const listed = 3
	type decision struct{ code, remedy string }
	alike := map[decision]fn.Findings{}
	for _, f := range findings {
		key := decision{f.Rule.Code, f.Message}
		switch {
		case f.Severity != fn.Warning || slices.Contains(only, f.Rule.Code) || slices.Contains(only, string(f.Topic)):
			continue
		case f.Rule == fn.Unrendered && f.Resource.Source().Unit != "":
			key.remedy = f.Resource.Source().Remedy
		case f.Topic != fn.Drift:
			continue
		}
		alike[key] = append(alike[key], f)
	}
	folded := map[*fn.Finding]bool{}
	for key, all := range alike {
		if len(all) <= listed {
			continue
		}
		first := all[0]
		first.Message += fmt.Sprintf(". There are %d more like it, which --only %s lists", len(all)-1, key.code)
		for _, f := range all[1:] {
			first.Units, folded[f] = lists.AppendNew(first.Units, f.Units...), true
		}
	}
	return slices.DeleteFunc(findings, func(f *fn.Finding) bool { return folded[f] })
}
