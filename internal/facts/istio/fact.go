package istio

// Fact is something that holds on some minors of Istio. Code asks a named Fact, and never compares version numbers.
// Facts are declared in this package, in a file for each topic.
type Fact struct {
	// Set is the minors on which it holds.
	Set
	// Source links the upstream code or release note that shows it.
	Source string
}

// istioSource links a file of istio/istio at a release tag.
func istioSource(tag, path string) string {
	return "https://github.com/istio/istio/blob/" + tag + "/" + path
}
