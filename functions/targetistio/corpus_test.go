//go:build corpus

package targetistio

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// refusals gives, by the hash in its file name, each filter that the newest Istio is refused for. The labels are a model's.
var refusals = []struct {
	cause string
	// valid is true if the filter's own Istio took it.
	valid  bool
	hashes string
}{
	{"`BOOTSTRAP` patches, which Istio 1.21 removed", true, "4e1cf3 e12e01 2be620 195809 08e45c"},
	{"A plugin or filter that the proxy no longer has", true, "4e8138 803560 ece392 6fd972 9daeb7"},
	{"A misplaced field that was always ignored", true, "6c8c92 96ada4 a6bd37 875e3b 68dcb6 d5cd7c e76fe1"},
	{"The context `WAYPOINT`, which no Istio applies", true, "560011 d44892"},
	{"An operation that istiod ignores", true, "41ab7c"},
	{"A gateway port in `spec.filters`, without the Service", true, "c44381"},
	{"A documentation example with a placeholder for its config or script", false, "724c61 8006c3 007a42 5620e6 5341b3 272b2a 8e5ca9 0d6988 15f756"},
	{"A draft of the API that no release had", false,
		"fc5595 73f166 46715c b9953d 378b7c 626d46 a207a2 d27eac b76611 cf43d4 d5156c c6f427 cf4241 de6ebb a150cc 4e2adb 6ed85a"},
	{"A filter after the router, or placed by `filterClass`", false, "3cc00d d30004 02be0c 457c2b cafb9b 22c668 020ff3 547528 dabb80 1ea12c 57a848"},
	{"A field in the wrong place or shape, or a patch without its parts", false, "61ca85 3e74a8 c60c9e b17955 65929e 5f87d7 4a972a 7edcab 66519c 5aa841 c892f2"},
}

type sample struct {
	name, text, origin, hash string
	era                      istio.Minor
}

func samples(t *testing.T) []sample {
	t.Helper()
	var all []sample
	for _, name := range fntest.CorpusFiles(t, "envoyfilters/*.yaml") {
		parts := strings.Split(strings.TrimSuffix(path.Base(name), ".yaml"), "--")
		era, err := istio.ParseMinor(strings.TrimPrefix(parts[0], "istio-"))
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, sample{name, fntest.Corpus(t, name), parts[1], parts[len(parts)-1], era})
	}
	return all
}

// pinnedOff reports whether proxyVersion keeps every patch off the minor, or one whose place no other takes.
func pinnedOff(t *testing.T, result fntest.Result, minor istio.Minor) bool {
	t.Helper()
	var patches []*node.Node
	for _, r := range fntest.Load(t, result.Output).All() {
		patches = append(patches, node.Items(r.Root(), "spec", "configPatches")...)
	}
	return strings.Contains(result.Text(), "keeps the patch off") || len(patches) > 0 && !slices.ContainsFunc(patches, func(p *node.Node) bool {
		text := node.Text(p, "match", "proxy", "proxyVersion")
		return text == "" || envoyfilter.ReadProxyVersion(text, 0).Minors.Has(minor)
	})
}

// outcome gives "refused", "pinned", "unchanged" or "rewritten".
func (s sample) outcome(t *testing.T, minor istio.Minor) string {
	t.Helper()
	spec := "version: " + minor.String()
	result, outcome := fntest.Run(t, Definition, spec, s.text), "unchanged"
	if from := result.AskedFrom(); from != "" {
		spec += "\nfrom: " + from
		result = fntest.Run(t, Definition, spec, s.text)
	}
	switch {
	case result.Err != nil:
		t.Fatalf("%s on %s: %v", s.name, minor, result.Err)
	case result.Failed():
		return "refused"
	case result.Output != s.text:
		outcome = "rewritten"
		fntest.DecodesStrictly(t, s.text, result.Output)
		if again := fntest.Run(t, Definition, spec, result.Output); again.Output != result.Output {
			t.Errorf("%s on %s: a second run says\n%s", s.name, minor, again.Text())
		}
		if !fntest.Check(t, Definition, s.text, fn.CheckOptions{Istio: minor.String()}).Failed() && !slices.Contains(result.Codes(), "type-v2-merged") {
			t.Errorf("%s is valid on %s, and was changed:\n%s", s.name, minor, result.Text())
		}
	}
	if pinnedOff(t, result, minor) {
		return "pinned"
	}
	return outcome
}

func TestCorpusAPinnedFileIsNoSuccess(t *testing.T) {
	old := withPatches(pinned(`^1\.9\.`, "a"))
	for text, want := range map[string]string{
		old: "pinned",
		strings.Replace(old, "/v1alpha3", "/v1", 1):                           "pinned",
		withPatches(pinned(`^1\.9\.`, "a"), insert("", "b", script("x = 1"))): "pinned",
		withPatches(pinned(`^1\.9\.`, "a"), pinned(`^1\.22\.`, "a")):          "unchanged",
	} {
		if got := (sample{text: text}).outcome(t, 22); got != want {
			t.Errorf("%s\nis %s, want %s", text, got, want)
		}
	}
}

func TestCorpusSweep(t *testing.T) {
	all := samples(t)
	newest := map[string]string{}
	for _, minor := range []istio.Minor{9, 14, 19, 22, istio.Newest} {
		for _, s := range all {
			newest[s.name] = s.outcome(t, minor)
		}
	}
	counts := map[string]int{}
	for _, s := range all {
		label := -1
		for i, refusal := range refusals {
			if strings.Contains(refusal.hashes, s.hash) {
				label = i
			}
		}
		switch {
		case s.origin == "invalid" || s.origin == "analyzer":
			counts["on purpose"]++
		case (label >= 0) != (newest[s.name] == "refused"):
			t.Errorf("%s is %s on the newest Istio, which the list of refusals does not say", s.name, newest[s.name])
		case label < 0 || refusals[label].valid:
			counts["valid"]++
			counts[newest[s.name]]++
		}
	}
	reached := counts["valid"] - counts["refused"]
	if reached*10 < counts["valid"]*9 {
		t.Errorf("only %d of %d valid filters reach the newest Istio", reached, counts["valid"])
	}
}

// The page's figure is for files that users wrote. One that proxyVersion keeps off the version is no success.
func TestCorpusThePageHasTheMigrationFigure(t *testing.T) {
	counts, names := map[string]int{}, fntest.CorpusFiles(t, "wild/*/*.y*ml")
	for _, name := range names {
		counts[sample{name: name, text: fntest.Corpus(t, name)}.outcome(t, istio.Newest)]++
	}
	const page, start, end = "docs/reference/target-istio.md", "<!-- wild -->\n", "<!-- end wild -->"
	before, rest, hasStart := strings.Cut(read(t, page), start)
	_, after, hasEnd := strings.Cut(rest, end)
	if !hasStart || !hasEnd {
		t.Fatalf("%s has no place for the figure", page)
	}
	text := fmt.Sprintf("Of %d files of EnvoyFilters from public repositories, %d pass unchanged for Istio %s, %d are rewritten, and %d are refused with the reason.\n"+
		"The other %d get a warning, and count as no success: `proxyVersion` pins a patch to other releases.\n",
		len(names), counts["unchanged"], istio.Newest, counts["rewritten"], counts["refused"], counts["pinned"])
	fntest.Compare(t, filepath.Join(fntest.Root(t), page), before+start+text+end+after)
}

func TestCorpusChartFiltersPassOnTheirOwnVersion(t *testing.T) {
	count := 0
	for _, s := range samples(t) {
		if s.origin != "chart" || s.era < istio.Oldest {
			continue
		}
		count++
		if result := fntest.Run(t, Definition, "version: "+s.era.String(), s.text); result.Output != s.text || len(result.Findings) > 0 {
			t.Errorf("%s:\n%s", s.name, result.Text())
		}
	}
	if count == 0 {
		t.Error("the corpus has no chart filters")
	}
}

func TestCorpusHealthyInstallsRaiseNothing(t *testing.T) {
	for name, version := range map[string]string{
		"istio/istio-1.14.6.yaml": "", "istio/istio-1.22.8.yaml": "", "istio/istio-1.30.3.yaml": "", "kubeflow/kubeflow-v1.10.2-example.yaml": "",
		"deploykf/v0.1.5-gateway-full.yaml": "1.17", "deploykf/v0.1.5-gateway-minimal.yaml": "1.17", "knative/net-istio-v1.23.yaml": "1.30",
	} {
		if result := fntest.Check(t, Definition, fntest.Corpus(t, name), fn.CheckOptions{Istio: version}); result.Text() != "" {
			t.Errorf("%s:\n%s", name, result.Text())
		}
	}
}
