package targetistio

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/node"
)

var unservedSymptoms = []string{`no matches for kind "\w+" in version "\w+\.istio\.io/`, `could not find version "\w+" of \w+\.istio\.io/`}

var apiVersionChanged = declare(istio.Always, fn.Rule{
	Code: "api-version-unserved", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "The target does not serve an Istio resource's `apiVersion`. A run moves it to the newest that the whole target serves.",
	Effect:   "The API server rejects the resource.",
	Advice:   "Run `TargetIstio`.",
	Symptoms: unservedSymptoms,
})

var kindUnserved = declare(istio.Always, fn.Rule{
	Code: "kind-unserved", Severity: fn.Error,
	Summary:  "The target has no such Istio kind, not yet or no longer.",
	Effect:   "The API server rejects the resource or, if an old CRD is left, nothing acts on it.",
	Advice:   "Remove the resource, or write what the message names in its place.",
	Symptoms: unservedSymptoms,
})

// served is a version of a kind, with the first minor that serves it. None has been withdrawn.
type served struct {
	version string
	since   istio.Minor
}

var routingVersions = []served{{"v1", 22}, {"v1beta1", 5}, {"v1alpha3", 0}}

// servedVersions lists the versions of each kind, newest first.
var servedVersions = map[string][]served{
	"networking.istio.io/EnvoyFilter":         {{"v1alpha3", 0}},
	"networking.istio.io/VirtualService":      routingVersions,
	"networking.istio.io/DestinationRule":     routingVersions,
	"networking.istio.io/Gateway":             routingVersions,
	"networking.istio.io/ServiceEntry":        routingVersions,
	"networking.istio.io/Sidecar":             routingVersions,
	"networking.istio.io/WorkloadEntry":       {{"v1", 22}, {"v1beta1", 6}, {"v1alpha3", 6}},
	"networking.istio.io/WorkloadGroup":       {{"v1", 22}, {"v1beta1", 13}, {"v1alpha3", 8}},
	"networking.istio.io/ProxyConfig":         {{"v1beta1", 13}},
	"security.istio.io/AuthorizationPolicy":   {{"v1", 17}, {"v1beta1", 4}},
	"security.istio.io/RequestAuthentication": {{"v1", 17}, {"v1beta1", 5}},
	"security.istio.io/PeerAuthentication":    {{"v1", 22}, {"v1beta1", 5}},
	"telemetry.istio.io/Telemetry":            {{"v1", 22}, {"v1alpha1", 10}},
	"extensions.istio.io/WasmPlugin":          {{"v1alpha1", 12}},
	"extensions.istio.io/TrafficExtension":    {{"v1alpha1", 30}},
}

// removedGroups gives what took the place of each API group that no target has.
var removedGroups = map[string]string{
	"authentication.istio.io": "PeerAuthentication and RequestAuthentication",
	"rbac.istio.io":           "AuthorizationPolicy",
	"config.istio.io":         "Telemetry, AuthorizationPolicy or a WasmPlugin",
}

func portAPIVersions(j *job) {
	oldest := j.target.Minors.First()
	for _, r := range j.All() {
		id := r.Identity()
		if !strings.HasSuffix(id.Group(), ".istio.io") {
			continue
		}
		versions := servedVersions[id.Group()+"/"+id.Kind]
		usable := keep(versions, func(s served) bool { return s.since <= oldest })
		instead := removedGroups[id.Group()]
		switch {
		case instead == "" && versions == nil:
		case slices.ContainsFunc(usable, func(s served) bool { return id.Group()+"/"+s.version == id.APIVersion }) || r.LocalConfig():
		case instead != "":
			j.Report(kindUnserved.Rule, fn.At(r, nil), "Istio %s no longer has %s; use %s", oldest, id.Group(), instead)
		case len(usable) == 0:
			j.Report(kindUnserved.Rule, fn.At(r, nil), "%s came in Istio %s; remove it, or target that", id.Kind, versions[len(versions)-1].since)
		default:
			wanted := id.Group() + "/" + usable[0].version
			j.Report(apiVersionChanged.Rule, fn.At(r, node.Get(r.Root(), "apiVersion")), "Istio %s does not serve %s in %s", oldest, id.Kind, id.APIVersion).
				Changed("it is now %s", wanted)
			if current := node.Get(r.Root(), "apiVersion"); current != nil {
				node.SetText(current, wanted)
			} else {
				node.SetFirst(r.Root(), "apiVersion", node.String(wanted))
				node.Set(r.Root(), "kind", node.String(id.Kind))
			}
		}
	}
}
