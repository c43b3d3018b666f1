package enableiap

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var settingsMerged = rules.Add(fn.Rule{
	Code: "iap-settings-merged", Severity: fn.Info,
	Summary: "IAP was turned on in an existing BackendConfig or GCPBackendPolicy.",
})

var clientConflict = rules.Add(fn.Rule{
	Code: "iap-oauth-client-conflict", Severity: fn.Error,
	Summary: "Changing the OAuth client would end every session.",
	Effect:  "The config names one client and your own resource another. Programs that ask for tokens by the old client's ID would break too.",
	Advice:  "Leave out `oauthSecret` and `oauthClientID` to keep the client, or change it in the resource.",
})

// setting is a value that a resource must have.
type setting struct {
	// path leads to it from spec.
	path []string
	// value is nil if the config leaves it open.
	value *node.Node
	// isClient marks a part of the OAuth client, which is never replaced in the user's own resource.
	isClient bool
}

func clientSetting(value string, path ...string) setting {
	if value == "" {
		return setting{}
	}
	return setting{path: path, value: node.String(value), isClient: true}
}

func (j *job) generateBackendConfig() {
	name := j.config.backendConfig()
	existing := j.Mesh.Editable(j.Mesh.Named(backendConfigKind, j.gateway.Namespace, name))
	if j.gateway.Namespace == "" && slices.ContainsFunc(existing, func(r *manifest.Resource) bool { return r.Namespace() != existing[0].Namespace() }) {
		j.Report(gatewayAmbiguous, j.atGateway(),
			"the Service names no namespace, and several have a BackendConfig %s; give it with -n or service.namespace", name)
		return
	}
	j.provide(backendConfigKind, name, existing, func(usersOwn *node.Node) []setting {
		settings := []setting{
			{path: []string{"iap", "enabled"}, value: node.Bool(true)},
			clientSetting(j.config.OAuthSecret, "iap", "oauthclientCredentials", "secretName"),
		}
		if !aimsProbe(node.Get(usersOwn, "healthCheck")) {
			for key, value := range node.Fields(j.healthCheck()) {
				settings = append(settings, setting{path: []string{"healthCheck", key}, value: value})
			}
		}
		return settings
	})
}

// aimsProbe is false of a health check that only tunes the timing.
func aimsProbe(check *node.Node) bool {
	return node.Text(check, "port") != "" || node.Text(check, "requestPath") != "" || cmp.Or(node.Text(check, "type"), "HTTP") != "HTTP"
}

// provide merges settings into the existing resources, or generates one if there is none.
// settingsFor gets the spec if it is the user's own, and else nil.
func (j *job) provide(k mesh.Kind, name string, existing []*manifest.Resource, settingsFor func(usersOwn *node.Node) []setting) {
	if len(existing) == 0 {
		j.generate(build(k, name, j.gateway.Namespace, node.Map()), settingsFor(nil))
	}
	for _, r := range existing {
		spec := node.Get(r.Root(), "spec")
		if j.Owns(r) {
			// Starting from the old spec keeps its OAuth client: GKE refuses a switch back to its own.
			j.generate(build(k, r.Name(), r.Identity().Namespace, node.Clone(spec)), settingsFor(nil))
		} else {
			j.merge(r, settingsFor(spec))
		}
	}
}

func (j *job) generate(root *node.Node, settings []setting) {
	for _, s := range settings {
		if _, err := s.apply(root); err != nil {
			j.Report(fn.Malformed, fn.Place{}, "cannot update the generated %s: %v", node.Text(root, "kind"), err)
		}
	}
	if !j.Failed() {
		j.Generate(root, j.gateway.Resource)
	}
}

func (j *job) merge(r *manifest.Resource, settings []setting) {
	var changed []string
	for _, s := range settings {
		field := "spec." + strings.Join(s.path, ".")
		if old := node.Get(node.Get(r.Root(), "spec"), s.path...); s.isClient && node.Text(old) != "" && !node.Equal(old, s.value) {
			j.Report(clientConflict, fn.At(r, old),
				"this is %s, but the config says %s; leave it out of the config, or change it here", old.Value, s.value.Value)
			continue
		}
		if didChange, err := s.apply(r.Root()); err != nil {
			j.Report(fn.Malformed, fn.At(r, nil), "cannot set %s: %v", field, err)
			return
		} else if didChange {
			changed = append(changed, field)
		}
	}
	if len(changed) > 0 && !j.Failed() {
		j.Report(settingsMerged, fn.At(r, nil), "set %s", strings.Join(changed, ", "))
	}
}

// apply reports whether it changed the resource.
func (s setting) apply(root *node.Node) (bool, error) {
	if s.value == nil {
		return false, nil
	}
	last := len(s.path) - 1
	parent, err := node.EnsureMap(root, append([]string{"spec"}, s.path[:last]...)...)
	if err != nil || node.Equal(node.Get(parent, s.path[last]), s.value) {
		return false, err
	}
	return node.Set(parent, s.path[last], s.value), nil
}
