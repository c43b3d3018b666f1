package idle

import (
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const providerEffect = "A CUSTOM AuthorizationPolicy denies every request that its rules match, and a Telemetry sends nothing."

var providerMissing = rules.Add(fn.Rule{
	Code: "provider-missing", Severity: fn.Error,
	Summary:  "A policy or a Telemetry names an extension provider that the mesh config lacks.",
	Effect:   providerEffect,
	Advice:   "Add the provider to `meshConfig.extensionProviders`, or correct the name.",
	Symptoms: []string{`default-deny-all-due-to-bad-CUSTOM-action`, `available providers are \[.*\] but found`},
})

var providerUnlisted = rules.Add(fn.Rule{
	Code: "provider-unlisted", Severity: fn.Warning,
	Summary: "A policy or a Telemetry names an extension provider that the input's part of the mesh config lacks.",
	Effect:  "Unless an overlay or a second ConfigMap adds it: " + providerEffect,
	Advice:  "Add the provider to `meshConfig.extensionProviders`, or give check the rendered `istio` ConfigMap.",
})

func (c *checker) checkProviders() {
	for _, r := range c.Mesh.Editable(c.Mesh.Mentioning("provider", mesh.AuthorizationPolicy)) {
		if a := policy.ReadAuthorization(r); a.Action == policy.Custom {
			c.checkProvider(r, a.Provider, true)
		}
	}
	for _, r := range c.Mesh.Editable(c.Mesh.Mentioning("providers", mesh.Telemetry)) {
		for _, signal := range []string{"tracing", "metrics", "accessLogging"} {
			for _, item := range node.Items(r.Root(), "spec", signal) {
				for _, provider := range node.Items(item, "providers") {
					c.checkProvider(r, node.Get(provider, "name"), false)
				}
			}
		}
	}
}

func (c *checker) checkProvider(r *manifest.Resource, name *node.Node, authorizes bool) {
	configs := c.Mesh.Configs()
	if node.Text(name) == "" || len(configs) == 0 {
		return
	}
	provider, has := c.Mesh.ExtensionProvider(name.Value)
	if has == match.Yes {
		if authorizes && node.Get(provider, "envoyExtAuthzHttp") == nil && node.Get(provider, "envoyExtAuthzGrpc") == nil {
			c.Report(providerMissing, fn.At(r, name), "the provider %q has neither envoyExtAuthzHttp nor envoyExtAuthzGrpc, so the requests that this policy matches are denied", name.Value)
		}
		return
	}
	rule, harm := providerMissing, "nothing is sent to it"
	if has == match.Unknown {
		rule = providerUnlisted
	}
	if authorizes {
		harm = "the requests that this policy matches are denied"
	}
	c.Report(rule, fn.At(r, name), "the mesh config in %s has no extension provider %q, so %s%s", configs[0].Resource, name.Value, harm, spell.Hint(name.Value, configs[0].ProviderNames()))
}
