// Package judge holds the lab's three commands, apart from their flags and their output.
package judge

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/report"
	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/lab/internal/envoy"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// Judge gathers the report of one command.
type Judge struct {
	// Envoy is nil if none is to run.
	Envoy *envoy.Program
	// Workloads limits inspect and diff to some proxies.
	Workloads []string
	// ConfigDump puts each proxy's config into the report.
	ConfigDump bool
	// TrustLua lets scripts reach files, programs and sockets.
	TrustLua bool

	Report   labreport.Report
	Findings fn.Findings
}

// Input starts istiod on one input, with more manifests added. The caller closes the deployment.
type Input func(more ...string) (*proxyconfig.Deployment, error)

// Add records a finding, unless it is already there.
func (j *Judge) Add(f *fn.Finding) {
	if slices.ContainsFunc(j.Findings, func(other *fn.Finding) bool {
		return other.Message == f.Message && other.Subject == f.Subject && other.String() == f.String() && other.Field == f.Field
	}) {
		return
	}
	message := report.WithoutSecrets(fn.Findings{f})[0].Message
	entry := labreport.Finding{Code: f.Rule.Code, Severity: string(f.Severity), Message: message, Field: f.Field.String(), Line: f.Origin().Line}
	if f.Resource != nil {
		entry.Resource, entry.File = f.Subject.String(), f.Origin().Path
	}
	j.Findings, j.Report.Findings = append(j.Findings, f), append(j.Report.Findings, entry)
}

func (j *Judge) report(rule *fn.Rule, at fn.Place, format string, args ...any) {
	j.Add(finding.New(rule, at, format, args...))
}

func (j *Judge) standIn(texts ...string) {
	for _, text := range texts {
		j.Report.StandIns = lists.AppendNew(j.Report.StandIns, text)
	}
}

// open also records what Istio said about the input.
func (j *Judge) open(input Input, more ...string) (*proxyconfig.Deployment, error) {
	d, err := input(more...)
	if err != nil {
		return nil, err
	}
	if bad := d.BadMeshConfig; bad != nil {
		d.Close()
		return nil, &manifest.Error{Path: bad.Origin().Path, Line: bad.Origin().Line, Cause: bad.Message}
	}
	for _, f := range d.Findings {
		j.Add(f)
	}
	j.standIn(d.StandIns...)
	return d, nil
}

var errNoProxy = errors.New("the input holds no gateway, waypoint or workload with a sidecar; add its Deployment or its Gateway with -f")

// findProxy takes "namespace/name", a name alone, or "" for the one ingress gateway or else the one proxy.
func findProxy(d *proxyconfig.Deployment, name string) (*proxyconfig.Proxy, error) {
	if len(d.Proxies) == 0 {
		return nil, errNoProxy
	}
	found := slices.DeleteFunc(slices.Clone(d.Proxies), func(p *proxyconfig.Proxy) bool {
		if name == "" {
			return !p.Ingress
		}
		return !isNamed(p.Name, name)
	})
	if name == "" && len(found) == 0 {
		found = d.Proxies
	}
	switch len(found) {
	case 0:
		all := proxyNames(d.Proxies)
		return nil, fmt.Errorf("the input has no proxy %s%s", name, cmp.Or(spell.Hint(name, all), "; it has "+some(all)))
	case 1:
		return found[0], nil
	}
	return nil, fmt.Errorf("the workload could be any of %s; name one as NAMESPACE/NAME", some(proxyNames(found)))
}

func isNamed(proxy, name string) bool {
	return proxy == name || strings.HasSuffix(proxy, "/"+name)
}

func proxyNames(proxies []*proxyconfig.Proxy) []string {
	names := []string{}
	for _, p := range proxies {
		names = append(names, p.Name)
	}
	return names
}

// some is short for finding.Some.
var some = finding.Some

// describe adds a proxy to the report.
func (j *Judge) describe(p *proxyconfig.Proxy, config *proxyconfig.Config) (entry *labreport.Proxy, err error) {
	entry = &labreport.Proxy{Name: p.Name, Kind: string(p.Kind), Chains: config.Chains()}
	if j.ConfigDump {
		entry.Config, err = config.Dump()
	}
	j.Report.Proxies = append(j.Report.Proxies, entry)
	j.standIn(p.StandIns...)
	return entry, err
}
