//go:build corpus

package envoy_test

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

// surveyed is the minors that the survey of Envoy's API covers. apigen adds the later ones.
var surveyed = istio.Range{First: 4, Last: 31}.Set()

// span reads two versions, of which the second may be open. lead is how far their numbers run ahead of Istio's.
func span(first, last string, lead istio.Minor) istio.Set {
	start, err := istio.ParseMinor(first)
	if err != nil {
		return 0
	}
	if end, err := istio.ParseMinor(last); err == nil {
		return istio.Range{First: start - lead, Last: end - lead}.Set()
	}
	return istio.From(start - lead)
}

// spans reads a list such as 1.4,1.7-1.18,1.20-.
func spans(text string, lead istio.Minor) istio.Set {
	var set istio.Set
	for run := range strings.SplitSeq(text, ",") {
		first, last, isRange := strings.Cut(run, "-")
		if !isRange {
			last = first
		}
		set |= span(first, last, lead)
	}
	return set
}

func note(notes, key string) string {
	_, rest, _ := strings.Cut(notes, key+"=")
	value, _, _ := strings.Cut(strings.ReplaceAll(rest, ";", " "), " ")
	return value
}

func TestCorpusTheTableAgreesWithTheSurvey(t *testing.T) {
	const envoyLead = 8
	lines := strings.Split(strings.TrimSuffix(fntest.Corpus(t, "../reference/envoy-api-by-istio.tsv"), "\n"), "\n")
	names, compared := strings.Split(lines[0], "\t"), 0
	for _, line := range lines[1:] {
		row := map[string]string{}
		for i, value := range strings.Split(line, "\t") {
			row[names[i]] = value
		}
		// The table leaves out what must not be written, and Istio's own metadata exchange.
		if strings.HasPrefix(row["field"], "hidden_envoy_deprecated_") || strings.HasPrefix(row["message"], "envoy.tcp.") {
			continue
		}
		found := envoy.Lookup(row["message"])
		if found == nil || row["field"] != "" && found.Field(row["field"]) == nil {
			t.Errorf("the table lacks %s %s", row["message"], row["field"])
			continue
		}
		support, linked := found.Support, found.Linked
		if row["field"] != "" {
			support, linked = found.Field(row["field"]).Support, 0
		}
		for column, pair := range map[string][2]istio.Set{
			"istiod": {support.Istiod, span(row["first_istio"], row["last_istio"], 0) &^ spans(note(row["notes"], "not_istio"), 0)},
			"envoy":  {support.Envoy, span(row["first_envoy"], row["last_envoy"], envoyLead) &^ spans(note(row["notes"], "not_envoy"), envoyLead)},
			"inert":  {support.Inert, spans(row["unimplemented_envoy"], envoyLead)},
			"linked": {linked, spans(row["linked_istio"], 0)},
		} {
			if pair[0]&surveyed != pair[1]&surveyed {
				t.Errorf("%s %s: %s is %q in the table, and %q in the survey", row["message"], row["field"], column, pair[0], pair[1])
			}
		}
		compared++
	}
	if compared < 10000 {
		t.Errorf("compared only %d rows", compared)
	}
}
