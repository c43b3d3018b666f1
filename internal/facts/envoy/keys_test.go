package envoy

import "testing"

func TestOnlyTheJSONSpellingIsTheCamelOfAName(t *testing.T) {
	for _, name := range []string{"inline_code", "http2_protocol_options", "accept_http_10", "a__b_"} {
		for _, key := range []string{Camel(name), name, "inlinecode", "inlineCodE", "inline", "acceptHttp11", "ab", ""} {
			if got := isCamelOf(key, name); got != (key == Camel(name)) {
				t.Errorf("isCamelOf(%q, %q) is %v", key, name, got)
			}
		}
	}
}
