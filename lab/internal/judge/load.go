package judge

import (
	"context"
	"slices"
	"sync"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/identity"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
	"meshpatch.dev/meshpatch/lab/internal/session"
)

// rejection is one of Envoy's. Its patch is nil if it stays when all patches are left out.
type rejection struct {
	reason string
	patch  *proxyconfig.Patch
}

// theAuthority is one for all sessions, so that both sides of a diff get the same tokens and certificates.
var theAuthority = sync.OnceValues(identity.New)

// trial starts Envoy on a proxy's config without some patches.
type trial func(without []*proxyconfig.Patch) (*session.Session, error)

// load starts Envoy on a proxy's whole config, and reports each rejection at its patch. The caller closes the session.
func (j *Judge) load(ctx context.Context, d *proxyconfig.Deployment, p *proxyconfig.Proxy, files map[string][]byte) (*session.Session, []rejection, error) {
	authority, err := theAuthority()
	if err != nil {
		return nil, nil, err
	}
	start := func(without []*proxyconfig.Patch) (*session.Session, error) {
		config, err := d.Generate(p, without...)
		if err != nil {
			return nil, err
		}
		return session.Start(ctx, session.Setup{Envoy: j.Envoy, Authority: authority, Deployment: d, Proxy: p, Config: config, Files: files})
	}
	s, err := start(nil)
	if err != nil {
		return nil, nil, err
	}
	j.Report.Envoy = j.Envoy.Version
	j.standIn(s.StandIns()...)
	rejections, err := traceRejections(start, p.Patches, s.Rejection)
	if err != nil {
		s.Close()
		return nil, nil, err
	}
	for _, r := range rejections {
		if r.patch == nil {
			j.report(finding.ConfigRejected, fn.Place{}, "Envoy %s rejects the config of %s, and no patch is the cause: %s", j.Envoy.Version, p.Name, r.reason)
		} else {
			j.report(finding.ConfigRejected, r.patch.Place, "this patch makes Envoy %s reject the config of %s: %s", j.Envoy.Version, p.Name, r.reason)
		}
	}
	return s, rejections, nil
}

// traceRejections bisects for the patch that brings a reason in. It then leaves that one out, as it may hide other faults.
func traceRejections(start trial, patches []*proxyconfig.Patch, reason string) ([]rejection, error) {
	var found []rejection
	var blamed []*proxyconfig.Patch
	reasonWithout := func(more []*proxyconfig.Patch) (string, error) {
		s, err := start(slices.Concat(blamed, more))
		if err != nil {
			return "", err
		}
		s.Close()
		return s.Rejection, nil
	}
	for reason != "" {
		// The first high patches give the reason, and the first low ones do not.
		low, high := -1, len(patches)
		for high-low > 1 {
			middle := (low + high) / 2
			got, err := reasonWithout(patches[middle:])
			if err != nil {
				return nil, err
			}
			if got == reason {
				high = middle
			} else {
				low = middle
			}
		}
		if high == 0 {
			return append(found, rejection{reason: reason}), nil
		}
		found, blamed = append(found, rejection{reason, patches[low]}), append(blamed, patches[low])
		patches = slices.Delete(slices.Clone(patches), low, high)
		var err error
		if reason, err = reasonWithout(nil); err != nil {
			return nil, err
		}
	}
	return found, nil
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
