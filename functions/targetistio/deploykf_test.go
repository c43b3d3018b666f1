//go:build corpus

package targetistio

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/testing/luatest"
	"meshpatch.dev/meshpatch/internal/testing/proxymodel"
)

const (
	deployKFMinor  = 17
	artifactsRoute = "ml-pipeline-ui-artifacts-route"
	redirectRoute  = "https-redirect-route"
	user           = "ada@example.com"
)

var (
	protectedRoutes = []string{"dashboard-route", "ml-pipeline-ui-route", artifactsRoute}
	exemptRoutes    = []string{"dex-route", "oauth2-proxy-route", "argo-server-route", "minio-api-route", "minio-console-route"}
)

// requests all claim to be someone else. The model's ext_authz takes the cookie for the user's address.
var requests = map[string]luatest.Message{
	"signed in":       luatest.Headers(":path", "/", "kubeflow-userid", "forged", "cookie", user),
	"no email":        luatest.Headers(":path", "/", "kubeflow-userid", "forged"),
	"own artifact":    luatest.Headers(":path", "/pipeline/artifacts/minio/b/artifacts/team/x?namespace=team", "kubeflow-userid", "forged", "cookie", user),
	"others artifact": luatest.Headers(":path", "/pipeline/artifacts/minio/b/artifacts/team/x?namespace=mine", "kubeflow-userid", "forged", "cookie", user),
}

// play gives the outcome of each request on each route, by "route: request".
func play(t *testing.T, stream string, minor int) (map[string]luatest.Outcome, error) {
	t.Helper()
	proxy := proxymodel.Proxy{Minor: minor, Labels: map[string]string{"app": "deploykf-gateway", "istio": "deploykf-gateway"}}
	host := proxymodel.Host("kf", slices.Concat(protectedRoutes, exemptRoutes), []string{redirectRoute})
	config, buildErr := proxymodel.Build(stream, proxy, &route.RouteConfiguration{VirtualHosts: []*route.VirtualHost{host}})
	chains, err := config.Chains(minor)
	if err = errors.Join(buildErr, err); err != nil {
		return nil, err
	}
	var names []string
	var exchanges []luatest.Exchange
	for routeName, chain := range chains {
		for name, request := range requests {
			names = append(names, strings.TrimPrefix(routeName, "kf/")+": "+name)
			exchanges = append(exchanges, luatest.Exchange{Filters: chain, Request: request, Response: luatest.Headers(":status", "200")})
		}
	}
	outcomes := map[string]luatest.Outcome{}
	for i, outcome := range luatest.RunAll(t, luatest.Gopher, exchanges) {
		outcomes[names[i]] = outcome
	}
	return outcomes, nil
}

// withoutNewerRouting leaves out the kinds in which deployKF uses fields from Istio 1.12 and 1.14, for which older targets are refused.
func withoutNewerRouting(stream string) string {
	documents := slices.DeleteFunc(strings.SplitAfter(stream, "\n---\n"), func(document string) bool {
		return strings.Contains(document, "\nkind: VirtualService\n") || strings.Contains(document, "\nkind: DestinationRule\n")
	})
	return strings.Join(documents, "")
}

func TestCorpusDeployKFIsRefusedWhereItsRoutesNeedANewerIstio(t *testing.T) {
	for _, c := range []struct{ file, refused, accepted, field string }{
		{"v0.1.5-gateway-full.yaml", "1.11", "1.14", "redirect.scheme"},
		{"v0.1.5-virtualservices.yaml", "1.14", "1.15", "directResponse"},
	} {
		input := fntest.Corpus(t, "deploykf/"+c.file)
		if got := fntest.Run(t, Definition, "version: "+c.refused, input); !got.Failed() || !strings.Contains(got.Text(), c.field) {
			t.Errorf("%s on %s:\n%s", c.file, c.refused, got.Text())
		}
		if got := fntest.Run(t, Definition, "version: "+c.accepted, input); got.Failed() {
			t.Errorf("%s on %s:\n%s", c.file, c.accepted, got.Text())
		}
	}
}

func TestCorpusDeployKFDoesTheSameOnEveryTarget(t *testing.T) {
	for _, name := range fntest.CorpusFiles(t, "deploykf/*-gateway-*.yaml") {
		input := withoutNewerRouting(fntest.Corpus(t, name))
		before, err := play(t, input, deployKFMinor)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := play(t, input, 14); err == nil {
			t.Errorf("%s: Istio 1.14 takes it without a rewrite", name)
		}
		for _, version := range []string{"1.11", "1.14", "1.19", istio.Newest.String(), "1.12-" + istio.Newest.String()} {
			result := fntest.Run(t, Definition, "version: "+version, input)
			if again := fntest.Run(t, Definition, "version: "+version, result.Output); result.Failed() || again.Output != result.Output {
				t.Fatalf("%s on %s:\n%s%s", name, version, result.Text(), again.Text())
			}
			minors, _ := istio.ParseRange(version)
			for _, minor := range slices.Compact([]istio.Minor{minors.First, minors.Last}) {
				after, err := play(t, result.Output, int(minor))
				if err != nil {
					t.Fatalf("%s for %s on %s: %v", name, version, minor, err)
				}
				for key, want := range before {
					if !reflect.DeepEqual(after[key], want) {
						t.Errorf("%s for %s on %s, %s:\nbefore: %s\nafter:  %s", name, version, minor, key, want, after[key])
					}
				}
			}
		}
	}
}

func summary(outcome luatest.Outcome) string {
	if outcome.Forwarded == nil {
		return outcome.Response.Get(":status")
	}
	return "as " + outcome.Forwarded.Get("kubeflow-userid")
}

func TestCorpusDeployKFOverwritesAForgedUserOn114(t *testing.T) {
	input := fntest.Corpus(t, "deploykf/v0.1.2-gateway-full.yaml")
	want := map[string]string{artifactsRoute + ": own artifact": "as " + user, artifactsRoute + ": others artifact": "302"}
	for _, name := range protectedRoutes {
		want[name+": signed in"], want[name+": no email"] = "as "+user, "403"
	}
	for _, name := range append([]string{redirectRoute}, exemptRoutes...) {
		want[name+": no email"] = "as forged"
	}
	got, err := play(t, fntest.Run(t, Definition, "version: 1.14", input).Output, 14)
	if err != nil {
		t.Fatal(err)
	}
	for key := range want {
		if summary(got[key]) != want[key] {
			t.Errorf("%s: got %s, want %s", key, got[key], want[key])
		}
	}

	renamed := input
	for _, instance := range []string{"set_userid_header", "kfp_redirect_artifact_namespaces"} {
		renamed = strings.ReplaceAll(renamed, fmt.Sprintf("%s.%s:", envoy.LuaFilter, instance), envoy.LuaFilter+":")
	}
	if got, err := play(t, renamed, 14); err != nil || summary(got[artifactsRoute+": own artifact"]) != "as forged" {
		t.Errorf("a plain rename should let the forged user through, got %v, %v", got[artifactsRoute+": own artifact"], err)
	}
}

func TestCorpusGeneratedFiltersPassBesideDeployKFs(t *testing.T) {
	for _, name := range fntest.CorpusFiles(t, "deploykf/*-gateway-*.yaml") {
		passUnchanged(t, withoutNewerRouting(fntest.Corpus(t, name)), "{selector: {istio: deploykf-gateway}}", istio.Range{First: 11, Last: istio.Newest})
	}
}
