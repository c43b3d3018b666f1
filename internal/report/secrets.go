package report

import (
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
)

// WithoutSecrets returns copies of the findings, whose messages hold no credential of their own or of their resource.
// Each format starts with it.
func WithoutSecrets(findings fn.Findings) fn.Findings { return secrets{}.hideIn(findings) }

// secrets holds the credentials of each resource that has been searched.
type secrets map[*manifest.Resource][]string

func (s secrets) hideIn(findings fn.Findings) fn.Findings {
	copies := make(fn.Findings, len(findings))
	for i, f := range findings {
		var known []string
		// A run notes a change for each of thousands of resources, and puts any value in quotes.
		if f.Severity != fn.Info || f.Subject.Kind == "Secret" || strings.Contains(f.Text(), `"`) {
			known = s.of(f)
		}
		hidden := *f
		hidden.Message, hidden.Change = secret.Hide(f.Message, known...), secret.Hide(f.Change, known...)
		copies[i] = &hidden
	}
	return copies
}

func (s secrets) of(f *fn.Finding) []string {
	if f.Resource == nil || f.Subject.Kind == "" || f.Subject.Kind == "CustomResourceDefinition" {
		return nil
	}
	return lazy.Entry(s, f.Resource, func() []string { return append(secret.Of(f.Resource.Root()), heldBy(f.Resource)...) })
}

// heldBy returns all that a Secret holds, and each value in the YAML among it, such as a release's values.
func heldBy(r *manifest.Resource) []string {
	if !r.Is("", "Secret") {
		return nil
	}
	var texts []string
	for _, entry := range release.Data(r) {
		texts = append(texts, entry.Text)
		if root, err := manifest.ParseText(entry.Text); err == nil {
			texts = append(texts, node.Scalars(root)...)
		}
	}
	// The address that replaces a retired one ends as that does.
	for _, text := range texts {
		if _, rest, found := strings.Cut(text, "/istio-release/"); found {
			texts = append(texts, rest)
		}
	}
	return texts
}
