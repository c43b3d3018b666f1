package report

import (
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
)

// WithoutSecrets returns copies of the findings, whose messages hold no credential of their own or of their resource.
// Each format starts with it.
func WithoutSecrets(findings fn.Findings) fn.Findings {
	byResource := map[*manifest.Resource][]string{}
	copies := make(fn.Findings, len(findings))
	for i, f := range findings {
		known, searched := byResource[f.Resource]
		// A run notes a change for each of thousands of resources, and puts any value in quotes.
		if !searched && (f.Severity != fn.Info || strings.Contains(f.Text(), `"`)) {
			known = secretsOf(f)
			byResource[f.Resource] = known
		}
		hidden := *f
		hidden.Message, hidden.Change = secret.Hide(f.Message, known...), secret.Hide(f.Change, known...)
		copies[i] = &hidden
	}
	return copies
}

func secretsOf(f *fn.Finding) []string {
	if f.Resource == nil || f.Subject.Kind == "" || f.Subject.Kind == "CustomResourceDefinition" {
		return nil
	}
	return secret.Of(f.Resource.Root())
}
