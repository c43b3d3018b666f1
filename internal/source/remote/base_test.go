package remote

import "testing"

func TestAnEntryIsSplitAsKustomizeSplitsIt(t *testing.T) {
	for entry, want := range map[string]base{
		"github.com/org/repo/config/default?ref=v1.2.3":         {"https://github.com/org/repo", "v1.2.3", "config/default", true},
		"https://github.com/org/repo":                           {"https://github.com/org/repo", "HEAD", ".", true},
		"git::https://git.example.com/a/b/c//d?version=main":    {"https://git.example.com/a/b/c", "main", "d", true},
		"git@git.example.com:a/b/c.git/d?submodules=false":      {"git@git.example.com:a/b/c.git", "HEAD", "d", false},
		"ssh://git@git.example.com:2222/a/b//c?ref=x&timeout=9": {"ssh://git@git.example.com:2222/a/b", "x", "c", true},
		"https://example.com/org/project/_git/repo/base":        {"https://example.com/org/project/_git/repo", "HEAD", "base", true},
	} {
		if got, valid := parseBase(entry); !valid || got != want {
			t.Errorf("%s: %+v", entry, got)
		}
	}
	for _, entry := range []string{"file:///srv/repo", "https://example.com/a/b//../../c", "https://example.com/one", "ext::true"} {
		if got, valid := parseBase(entry); valid {
			t.Errorf("%s: %+v", entry, got)
		}
	}
}
