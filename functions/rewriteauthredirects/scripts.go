package rewriteauthredirects

import (
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/edit/header"
	"meshpatch.dev/meshpatch/internal/facts/lua"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
)

var redirectStatus = lazy.NewRegexp(`^30[12378]$`)

// aboutRedirects parses a user's script, and returns it if it names the status of a redirect.
func aboutRedirects(source envoyfilter.Script) (*lua.Script, bool) {
	script, err := lua.Parse(source.Text)
	return script, err == nil && slices.ContainsFunc(script.Constants(), redirectStatus().MatchString)
}

// redirects reports whether the script may answer a request with a redirect.
func redirects(source envoyfilter.Script) bool {
	script, is := aboutRedirects(source)
	return is && script.Calls("respond")
}

// errorStatus returns the 4xx status that the script puts on a response.
func errorStatus(script *lua.Script) (int, bool) {
	for _, arguments := range script.ConstantArguments("replace") {
		if len(arguments) == 2 && arguments[0] == ":status" {
			if status, err := strconv.Atoi(arguments[1]); err == nil && status/100 == 4 {
				return status, true
			}
		}
	}
	return 0, false
}

// reads reports whether the script asks for the header that a change writes.
func reads(script *lua.Script, change header.Change) bool {
	return change.Action != header.Remove && slices.ContainsFunc(script.ConstantArguments("get"), func(arguments []string) bool {
		return len(arguments) == 1 && strings.EqualFold(arguments[0], change.Name)
	})
}
