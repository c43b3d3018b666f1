package upgradeistio

import (
	"fmt"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/edit/upgrade"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/changes"
	"meshpatch.dev/meshpatch/internal/fn"
)

// This file is about the text of the sources, which no resource shows.

var anyVersion = lazy.NewRegexp(`1\.\d+(\.\d+(-(alpha|beta|rc)\.\d+)?)?`)

// Successors implements fn.Reviser.
func (c *Config) Successors(value string) map[string]string {
	successors := map[string]string{}
	for _, found := range anyVersion().FindAllStringSubmatch(value, -1) {
		switch {
		case c.Version == "":
		case found[1] == "":
			successors[found[0]] = istio.MinorIn(c.Version).String()
		default:
			successors[found[0]] = c.Version
		}
	}
	for _, l := range changes.RetiredLocations {
		if strings.Contains(value, l.Old) {
			successors[l.Old], value = l.New, strings.ReplaceAll(value, l.Old, "")
		}
	}
	return successors
}

// Owns implements fn.Reviser.
func (*Config) Owns(variable, value string) bool {
	return strings.Contains(strings.ToLower(variable+" "+value), "istio")
}

// Unseen implements fn.Reviser.
func (*Config) Unseen(variable string, readers []string) *fn.Finding {
	return finding(manualStep, "${%s} changes too for what Flux deploys from out of sight with %s; see that only Istio's parts read it there",
		variable, strings.Join(readers, ", "))
}

func finding(rule *fn.Rule, format string, args ...any) *fn.Finding {
	return &fn.Finding{Rule: rule, Severity: rule.Severity, Topic: fn.Upgrade, Message: fmt.Sprintf(format, args...)}
}

var (
	renovateComment = lazy.NewRegexp(`(?:^|\s)#\s*(?:renovate:|datasource=)`)
	address         = lazy.NewRegexp(`(?:\w+://)?[\w-]+(?:\.[\w-]+)+/?[\w./-]*`)
	versionField    = lazy.NewRegexp(`[\s{,](?:version|targetRevision): *["']?[v~^]?(1\.\d+(?:\.\d+)?)`)
	// inIstioSource matches a file or a directory of Istio's Git repository at a release.
	inIstioSource = lazy.NewRegexp(`github(?:usercontent)?\.com[/:]istio/istio\b\S*?[/=](?:release-)?(1\.\d+(?:\.\d+)?)\b`)
)

// Revise implements fn.Reviser. It moves the location in which Renovate looks for new versions, and names what stays behind.
func (c *Config) Revise(line string, isEdited bool) (string, *fn.Finding) {
	code, _, _ := strings.Cut(" "+line, " #")
	// No render shows a release that is switched off, or is in another branch of a template.
	var left *fn.Finding
	if isEdited && c.Revision == "" && strings.Contains(code, "sion:") {
		if found := versionField().FindStringSubmatch(code); found != nil && c.follows(found[1]) {
			left = finding(manualStep, "this is still at %s; if it is a part of this install, give it %s", found[1], c.Version)
		}
	}
	if !strings.Contains(line, "istio") {
		return line, left
	}
	for _, at := range address().FindAllStringIndex(line, -1) {
		location := line[at[0]:at[1]]
		switch moved := upgrade.Moved(location); {
		case moved == "":
		case renovateComment().MatchString(line[:at[0]]):
			rest, _ := c.Revise(line[:at[0]]+moved+line[at[1]:], false)
			return rest, finding(remedied, "Renovate looks for new versions in %s, which Istio has retired", location).Changed("it is now %s", moved)
		// A hub that stronger values override is in force for no release today.
		case at[0] < len(code) && (strings.Contains(location, "://") || strings.Contains(line[:at[0]], "hub:")):
			return line, finding(manualStep, "Istio has retired %s, which this line still names; use %s", location, moved)
		}
	}
	if found := inIstioSource().FindStringSubmatch(code); found != nil && istio.MinorIn(found[1]) < istio.MinorIn(c.Version) {
		return line, finding(manualStep, "this names a file of Istio %s; see whether it needs that of %s", found[1], c.Version)
	}
	return line, left
}

// follows reports whether a version is of the minor before the new one, or is an earlier patch of that.
func (c *Config) follows(version string) bool {
	own, to := istio.MinorIn(version), istio.MinorIn(c.Version)
	return own+1 == to || own == to && strings.Count(version, ".") == 2 && istio.Compare(version, c.Version) < 0
}
