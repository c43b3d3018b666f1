package audit

import (
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/values"
	"meshpatch.dev/meshpatch/lab/internal/blame"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

func declaredIn(m *mesh.Mesh) func(*install.Install) bool {
	return func(in *install.Install) bool { return m.InInput(in.Resource) }
}

// isInstall is true of a file of values, which is in no input.
func (a *audit) isInstall(r *manifest.Resource) bool {
	isMeshConfig := slices.ContainsFunc(a.d.Proxies, func(p *proxyconfig.Proxy) bool { return p.MeshConfig.Resource == r })
	return isMeshConfig || a.d.BadMeshConfig != nil && r == a.d.BadMeshConfig.Resource || slices.Contains(a.d.InstallFiles, r)
}

func (a *audit) addVerdicts(known fn.Findings) {
	bad := a.d.BadMeshConfig
	// A rule points at the very setting, and Istio only at the whole config.
	isSaid := func(f *fn.Finding) bool {
		return f.Severity == fn.Error && f.Topic == fn.Install && f.Origin().Path == bad.Origin().Path
	}
	if bad != nil && !slices.ContainsFunc(known, isSaid) {
		a.report(finding.ConfigDropped, bad.Place, "%s; istiod then runs on its defaults", bad.Message)
	}
	for _, f := range a.d.Findings {
		// Istio warns of each such rule. The requests show whether there is a TCP port to deny.
		if !strings.Contains(f.Message, "will deny all traffic to TCP ports") {
			a.report(f.Rule, f.Place, "%s", f.Message)
		}
	}
	statuses, analyses := a.d.Verdicts()
	for _, v := range statuses {
		if !slices.ContainsFunc(known, func(f *fn.Finding) bool { return isErrorIn(v.Values, f) }) {
			a.addVerdict(v, "")
		}
	}
	for _, v := range analyses {
		a.addVerdict(v, "Istio's analyzer says ")
	}
}

// isErrorIn is true if a rule points at a setting in values, which may be nil. Helm and istiod refuse them only as a whole.
func isErrorIn(refused *values.Values, f *fn.Finding) bool {
	if refused == nil || f.Severity != fn.Error || f.Topic != fn.Install || f.Resource == nil {
		return false
	}
	return slices.ContainsFunc(refused.Layers, func(l values.Layer) bool { return l.Resource == f.Resource })
}

// namedNamespace matches the namespace in a Service's host, or before a name.
var namedNamespace = regexp.MustCompile(`\.([a-z0-9-]+)\.svc\b|"([a-z0-9-]+)/`)

func namespacesIn(text string) []string {
	return lists.Map(namedNamespace.FindAllStringSubmatch(text, -1), func(found []string) string { return found[1] + found[2] })
}

func (a *audit) addVerdict(v proxyconfig.Verdict, by string) {
	rule := finding.ResourceSuspect
	if v.Fatal {
		rule = finding.ConfigDropped
	}
	switch others := namespacesIn(v.Message); {
	case !v.Absent:
		a.report(rule, v.Place, "%s%s", by, v.Message)
	case v.InSight && !a.areWhole(append(others, v.Resource.Namespace())):
		a.report(finding.Unless(true, rule), v.Place, "%s%s", by, v.Message)
	default:
		a.reportAbsence(rule, v.Place, others, "%s%s", by, v.Message)
	}
}

// addLogged reports what istiod has logged while it made the config of p, or for nil while it started.
func (a *audit) addLogged(p *proxyconfig.Proxy) error {
	for _, line := range a.d.Logged() {
		// Many lines name the proxy, and are otherwise the same for all.
		key := line.Message
		if p != nil {
			namespace, name, _ := strings.Cut(p.Name, "/")
			key = strings.ReplaceAll(key, name+"."+namespace, "")
		}
		if a.logged[key] {
			continue
		}
		a.logged[key] = true
		r, err := a.causeOfLine(line, p)
		if err != nil {
			return err
		}
		if r != nil {
			line.Place = fn.At(r, nil)
			a.addVerdict(line, "istiod logs: ")
		}
	}
	return nil
}

// causeOfLine takes the resource without which the line is not logged, or else the first that it names.
func (a *audit) causeOfLine(line proxyconfig.Verdict, p *proxyconfig.Proxy) (*manifest.Resource, error) {
	var blamed *manifest.Resource
	if p != nil {
		var err error
		blamed, err = blame.Last(blame.Sources(a.d), func(without []*manifest.Resource) (bool, error) {
			_, err := a.d.Without(without...).Generate(p)
			return slices.Contains(a.d.Logged(), line), err
		})
		if err != nil {
			return nil, err
		}
	}
	words := strings.FieldsFunc(line.Message, func(c rune) bool { return strings.ContainsRune(` ,:"'()`, c) })
	for _, word := range words {
		for _, r := range a.d.Sources {
			if blamed == nil && word == proxyconfig.NamespaceOf(r)+"/"+r.Name() {
				blamed = r
			}
		}
	}
	return blamed, nil
}
