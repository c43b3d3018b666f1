package judge

import (
	"context"
	"slices"
	"sync"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/lab/internal/blame"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/identity"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
	"meshpatch.dev/meshpatch/lab/internal/session"
)

// theAuthority is one for all sessions, so that both sides of a diff get the same tokens and certificates.
var theAuthority = sync.OnceValues(identity.New)

// load starts Envoy on a proxy's whole config, and reports each rejection at its cause. The caller closes the session.
func (j *Judge) load(
	ctx context.Context, d *proxyconfig.Deployment, p *proxyconfig.Proxy, files map[string][]byte,
) (*session.Session, []blame.Rejection, error) {
	authority, err := theAuthority()
	if err != nil {
		return nil, nil, err
	}
	setup := session.Setup{Envoy: j.Envoy, Authority: authority, Deployment: d, Proxy: p, Files: files, TrustLua: j.TrustLua}
	if setup.Config, err = d.Generate(p); err != nil {
		return nil, nil, err
	}
	s, err := session.Start(ctx, setup)
	if err != nil {
		return nil, nil, err
	}
	j.Report.Envoy = j.Envoy.Version
	j.standIn(s.StandIns()...)
	rejections, err := (&blame.Search{Deployment: d, Proxy: p}).Rejections(s.Rejection, setup.Rejecter(ctx))
	if err != nil {
		s.Close()
		return nil, nil, err
	}
	for _, r := range rejections {
		j.report(finding.ConfigRejected, r.Place, "%s", r.Sentence(j.Envoy.Version, p.Name))
	}
	return s, rejections, nil
}

// reportNotRun names each filter that Envoy went without. Those that the user accepts are no warning.
func (j *Judge) reportNotRun(s *session.Session, accepted []string) {
	for _, filter := range s.Plan.NotRun {
		if slices.Contains(accepted, filter.Name) {
			j.standIn("The filter " + filter.Name + " is left out, because " + filter.Reason + ".")
		} else {
			j.report(finding.FilterNotRun, fn.Place{}, "Envoy ran without the filter %s, because %s", filter.Name, filter.Reason)
		}
	}
}
