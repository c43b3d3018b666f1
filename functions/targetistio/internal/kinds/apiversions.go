package kinds

import (
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var unservedSymptoms = []string{`no matches for kind "\w+" in version "\w+\.istio\.io/`, `could not find version "\w+" of \w+\.istio\.io/`}

var apiVersionChanged = rewrite.Declare(istio.Always, fn.Rule{
	Code: "api-version-unserved", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "The API server rejects this resource's `apiVersion`.",
	Effect:   "Istio's CRDs do not serve that version, so the apply fails.",
	Advice:   "Run `target-istio`, which moves it to the newest version that is served.",
	Symptoms: unservedSymptoms,
})

var kindUnserved = rewrite.Declare(istio.Always, fn.Rule{
	Code: "kind-unserved", Severity: fn.Error,
	Summary:  "Istio has no such kind on this version.",
	Effect:   "The API server rejects the resource or, if an old CRD is left, nothing acts on it.",
	Advice:   "Replace the resource by one of the supported kind, or delete it.",
	Symptoms: unservedSymptoms,
})

// removedGroups gives what took the place of each API group that no target has.
var removedGroups = map[string]string{
	"authentication.istio.io": "PeerAuthentication and RequestAuthentication",
	"rbac.istio.io":           "AuthorizationPolicy",
	"config.istio.io":         "Telemetry, AuthorizationPolicy or a WasmPlugin",
}

func portAPIVersions(j *rewrite.Job) {
	oldest := j.Target.Minors.First()
	for _, r := range j.All() {
		id := r.Identity()
		if !strings.HasSuffix(id.Group(), ".istio.io") {
			continue
		}
		versions := istio.ServedVersions[id.Group()+"/"+id.Kind]
		served := lists.First(versions, func(s istio.ServedVersion) bool { return id.Group()+"/"+s.Version == id.APIVersion }).Set
		wanted := istio.NewestServed(id.Group(), id.Kind, istio.Only(oldest).Set())
		instead := removedGroups[id.Group()]
		switch {
		case instead == "" && versions == nil:
		case served.Has(oldest) || r.LocalConfig():
		case instead != "":
			j.Report(kindUnserved, fn.At(r, nil), "Istio %s no longer has %s; use %s", oldest, id.Group(), instead)
		case wanted == "":
			j.Report(kindUnserved, fn.At(r, nil), "%s came in Istio %s; remove it, or upgrade first", id.Kind, versions[len(versions)-1].First()).
				On(j.Target.Minors &^ versions[len(versions)-1].Set)
		default:
			j.Report(apiVersionChanged, fn.At(r, node.Get(r.Root(), "apiVersion")), "Istio %s does not serve %s in %s", j.Target.Minors&^served, id.Kind, id.APIVersion).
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
