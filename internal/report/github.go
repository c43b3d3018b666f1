package report

import (
	"fmt"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
)

var (
	githubLevels = map[fn.Severity]string{fn.Error: "error", fn.Warning: "warning", fn.Info: "notice"}
	// The runner ends a command at a line break, and a property at a colon or a comma.
	githubData     = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	githubProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// GitHub writes the findings as workflow commands, which GitHub Actions shows on the lines of a pull request.
func (t Text) GitHub(findings fn.Findings) string {
	out := &strings.Builder{}
	for _, group := range groups(findings) {
		for _, f := range group {
			properties, origin := "title="+githubProperty.Replace("meshpatch "+f.Rule.Code), hostOrigin(f)
			if origin.Path != "" {
				properties += ",file=" + Printable(githubProperty.Replace(origin.Path))
			}
			if origin.Line > 0 {
				properties += fmt.Sprintf(",line=%d", origin.Line)
			}
			fmt.Fprintf(out, "::%s %s::%s\n", githubLevels[f.Severity], properties, githubData.Replace(t.annotation(f, origin.Path != "")))
		}
	}
	return out.String()
}

// annotation is all that there is to say about one finding. It names the place unless the host shows it there.
func (t Text) annotation(f *fn.Finding, placed bool) string {
	t.Colour, t.Width = false, 0
	text := subject(f, true) + strings.TrimSuffix(t.message(f.Text()+scope(f), "", ""), "\n")
	if !placed {
		text = place(f) + text
	}
	if f.Fix != nil {
		text += "\n" + strings.TrimSuffix(t.fix(f, ""), "\n")
	}
	return text
}
