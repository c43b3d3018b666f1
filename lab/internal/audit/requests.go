package audit

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/proto"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/lab/internal/blame"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/probe"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
	"meshpatch.dev/meshpatch/lab/internal/session"
	"meshpatch.dev/meshpatch/lab/internal/suite"
)

// exchange is one request, and what came of it.
type exchange struct {
	probe.Probe
	session *session.Session
	request suite.Request
	answer  *labreport.Answer
}

func (e exchange) String() string {
	return cmp.Or(e.request.Method, "GET") + " " + e.request.URL + " on " + e.session.Proxy.Name
}

func (e exchange) isDenied() bool { return isDenial(e.answer) }

func isDenial(answer *labreport.Answer) bool { return strings.Contains(answer.Reason, "access_denied") }

// send returns nil for a request that cannot reach the proxy.
func send(ctx context.Context, s *session.Session, request suite.Request) (*labreport.Answer, error) {
	answer, err := s.Send(ctx, request, nil)
	if errors.As(err, new(session.NoListenerError)) {
		return nil, nil //nolint:nilnil // There is no answer, and no fault.
	}
	return answer, err
}

// withSomeRoute gives each virtual host that has no route one, so that a gateway's listeners and filters get a request all the same.
func withSomeRoute(config *proxyconfig.Config) *proxyconfig.Config {
	routed := *config
	routed.Routes = slices.Clone(config.Routes)
	isEmpty := func(host *route.VirtualHost) bool { return len(host.GetRoutes()) == 0 }
	for i, table := range routed.Routes {
		if !slices.ContainsFunc(table.GetVirtualHosts(), isEmpty) {
			continue
		}
		routed.Routes[i] = proto.CloneOf(table)
		for _, host := range routed.Routes[i].GetVirtualHosts() {
			if isEmpty(host) {
				host.Routes = []*route.Route{{
					Match:  &route.RouteMatch{PathSpecifier: &route.RouteMatch_Prefix{Prefix: "/"}},
					Action: &route.Route_DirectResponse{DirectResponse: &route.DirectResponseAction{Status: http.StatusNotFound}},
				}}
			}
		}
	}
	return &routed
}

// sendRequests gives each route a request that is built to be admitted.
func (a *audit) sendRequests(ctx context.Context, s *session.Session) error {
	sentOn := map[string]bool{}
	for _, each := range probe.Admitted(s.Proxy, s.Config) {
		request := each.Case.Request
		// One request stands for the outbound routes that Istio makes of plain Services.
		virtualService, _ := proxyconfig.RouteMarks(each.Route)
		if each.Shadowed || request.Outbound && virtualService == "" && (sentOn[each.Listener.GetName()] || len(s.Proxy.Patches) == 0) {
			continue
		}
		// No request can name a host that still holds a variable.
		if _, _, err := request.Target(); err != nil {
			continue
		}
		sentOn[each.Listener.GetName()] = true
		try := func(request suite.Request, judges ...func(context.Context, exchange) error) error {
			answer, err := send(ctx, s, request)
			for _, judge := range judges {
				if err == nil && answer != nil {
					err = judge(ctx, exchange{each, s, request, answer})
				}
			}
			return err
		}
		err := try(request, a.judgeScripts, a.judgeCalls, a.judgeArrival, a.judgeHeaders, a.judgeDenial)
		if preflight, ok := probe.Preflight(each); ok && !each.Refused && err == nil {
			err = try(preflight.Request, a.judgePreflight)
		}
		if signed, ok := withToken(each); ok && err == nil {
			err = try(signed, a.judgeClaims)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// trial sends the request again under another config.
func (e exchange) trial(ctx context.Context, hasFault func(*labreport.Answer) bool) blame.Trial {
	return func(config *proxyconfig.Config) (bool, error) {
		setup := e.session.Setup
		setup.Config = withSomeRoute(config)
		s, err := session.Start(ctx, setup)
		if err != nil {
			return false, err
		}
		defer s.Close()
		if s.Rejection != "" {
			return false, nil
		}
		answer, err := send(ctx, s, e.request)
		return answer != nil && hasFault(answer), err
	}
}

func (e exchange) search() *blame.Search {
	return &blame.Search{Deployment: e.session.Deployment, Proxy: e.session.Proxy}
}

func (a *audit) judgeScripts(ctx context.Context, e exchange) error {
	for _, message := range e.answer.LuaErrors {
		readsNil := strings.Contains(message, "nil")
		if readsNil && len(e.answer.Calls) > 0 {
			// It may count on what the server answers, and a stub's answer is empty.
			continue
		}
		// Behind a gateway, a script may count on a header that the gateway sets. Real tokens have more claims than the lab's.
		mayLack := e.session.Proxy.Kind != workload.Gateway || e.request.JWT != nil
		doubt := readsNil && mayLack || strings.Contains(message, "cluster invalid") && a.mesh.IsPartial()
		if err := a.reportScript(ctx, e, message, doubt); err != nil {
			return err
		}
	}
	return nil
}

func (a *audit) reportScript(ctx context.Context, e exchange, message string, doubt bool) error {
	if a.isKnown("script", message) {
		return nil
	}
	cause, err := e.search().Any(e.trial(ctx, func(answer *labreport.Answer) bool { return slices.Contains(answer.LuaErrors, message) }))
	if lacksModule(message) {
		a.report(finding.FilterNotRun, cause.Place, "the script needs a module that the lab's Envoy lacks: %s", message)
	} else {
		a.report(finding.Unless(doubt, finding.RequestLuaError), cause.Place, "the script fails on %s: %s", e, message)
	}
	return err
}

// judgeCalls finds a script's call to a Service that only the lab has.
func (a *audit) judgeCalls(ctx context.Context, e exchange) error {
	for _, made := range e.answer.Calls {
		if !a.isMadeUp(made.Cluster) || a.isKnown("call", made.Cluster) {
			continue
		}
		cause, err := e.search().Any(e.trial(ctx, func(answer *labreport.Answer) bool {
			return slices.ContainsFunc(answer.Calls, func(other labreport.Call) bool { return other.Cluster == made.Cluster })
		}))
		if err != nil {
			return err
		}
		a.reportAbsence(finding.RequestCallFails, cause.Place, nil, "for %s, a filter calls %s, which is no Service of the cluster", e, made.Host)
	}
	return nil
}

// judgeArrival blames only a patch. If the request fares no better without any, it is the request that was built wrong.
func (a *audit) judgeArrival(ctx context.Context, e exchange) error {
	outcome := func(answer *labreport.Answer) string {
		switch {
		case answer.Backend != nil || isDenial(answer):
		case answer.Status == 0:
			return "gets no response: " + answer.Closed
		case strings.HasPrefix(answer.Reason, "route_not_found"), strings.HasPrefix(answer.Reason, "no_healthy_upstream"):
			return "ends in " + answer.Reason
		}
		return ""
	}
	got := outcome(e.answer)
	if got == "" || e.Refused || len(e.session.Proxy.Patches) == 0 || a.isKnown("arrival", e.session.Proxy.Name, e.Listener.GetName(), got) {
		return nil
	}
	cause, err := e.search().Patch(e.trial(ctx, func(answer *labreport.Answer) bool { return outcome(answer) == got }))
	if cause.Patch != nil && !a.isKnown("arrival", cause.String(), cause.Field.String()) {
		a.report(finding.RequestUnserved, cause.Place, "with this patch, %s %s", e, got)
	}
	return err
}

// judgeHeaders finds a header that a route removes, and that Envoy or a filter then writes again.
func (a *audit) judgeHeaders(_ context.Context, e exchange) error {
	for _, name := range e.Route.GetResponseHeadersToRemove() {
		name = strings.ToLower(name)
		isSetAgain := slices.ContainsFunc(e.Route.GetResponseHeadersToAdd(), func(added *core.HeaderValueOption) bool {
			return strings.EqualFold(added.GetHeader().GetKey(), name)
		})
		r := a.sourceOfRoute(e.Route)
		if r != nil && e.answer.Backend != nil && e.answer.Headers[name] != nil && !isSetAgain && !a.isKnown("header", r.String(), name) {
			a.report(finding.Unless(true, finding.ResourceChangesNothing), fn.At(r, nil),
				"its removal of the response header %s changes nothing: the client still gets it for %s", name, e)
		}
	}
	return nil
}

func (a *audit) judgePreflight(ctx context.Context, e exchange) error {
	r := a.sourceOfRoute(e.Route)
	if !e.isDenied() || a.isKnown("preflight", e.session.Proxy.Name, e.answer.Reason) {
		return nil
	}
	cause, err := e.search().Any(e.trial(ctx, isDenial))
	a.report(finding.PreflightDenied, cause.Place, "the preflight %s gets %d, though %s allows its origin", e, e.answer.Status, describe(r))
	return err
}

func describe(r *manifest.Resource) string {
	if r == nil {
		return "the route"
	}
	return r.String()
}
